// Programs from finance, databases and recommendation.
#include "commerce_loops.h"
#include "harness.h"

namespace sinter::broad {
namespace {

// The price and delta of European calls. jit.
void black_scholes(Trial& trial) {
  const long n = 200003;
  const float rate = 0.03f;
  const auto spot = uniform<float, dyn>(1, 50, 150, n);
  const auto strike = uniform<float, dyn>(2, 50, 150, n);
  const auto years = uniform<float, dyn>(3, 0.1, 3, n);
  const auto volatility = uniform<float, dyn>(4, 0.1, 0.6, n);
  Tensor<float, dyn> call, delta;
  std::vector<float> expected(n), expected_delta(n);
  const auto price = jit([](auto spot, auto strike, auto years, auto volatility, auto rate) {
    const auto normal = [](auto x) { return 0.5 + 0.5 * erf(x * 0.70710678); };
    const auto spread = volatility * sqrt(years);
    const auto d = (log(spot / strike) + rate * years) / spread + 0.5 * spread;
    const auto delta = normal(d);
    return std::tuple{spot * delta - strike * exp(-(rate * years)) * normal(d - spread), delta};
  });
  trial.compare({.sinter = [&] { std::tie(call, delta) = price(spot, strike, years, volatility, rate); },
                 .loops =
                     [&] {
                       loops::black_scholes(expected.data(), expected_delta.data(), spot.data(),
                                            strike.data(), years.data(), volatility.data(), n, rate);
                     },
                 .error = [&] { return std::max(gap(call, expected), gap(delta, expected_delta)); },
                 .tolerance = 1e-5});
}

// Each asset's largest fall from its running peak. An expression.
void drawdown(Trial& trial) {
  const long days = 757, assets = 1003;
  const auto prices = uniform<double, dyn, dyn>(1, 80, 120, days, assets);
  Tensor<double, dyn> worst;
  std::vector<double> expected(assets);
  const auto program = [&] {
    const auto peak = scan<0>([](auto high, auto price) { return maximum(high, price); }, prices(0), prices);
    worst = max<0>(1 - prices / peak);
  };
  trial.compare({.sinter = program,
                 .loops = [&] { loops::drawdown(expected.data(), prices.data(), days, assets); },
                 .error = [&] { return gap(worst, expected); },
                 .tolerance = 1e-12});
}

// The z-score of each price within its trailing window. jit.
void bollinger(Trial& trial) {
  const long assets = 203, days = 1259, window = 21;
  const auto prices = uniform<float, dyn, dyn>(1, 80, 120, assets, days);
  Tensor<float, dyn, dyn> score;
  std::vector<float> expected(assets * (days - window + 1));
  const auto bands = jit([](auto prices, Index window) {
    const auto recent = sliding_window<1>(prices, window);
    return (prices(whole, from(window - 1)) - mean<2>(recent)) / stddev<2>(recent);
  });
  trial.compare({.sinter = [&] { score = bands(prices, window); },
                 .loops = [&] { loops::bollinger(expected.data(), prices.data(), assets, days, window); },
                 .error = [&] { return gap(score, expected); },
                 .tolerance = 1e-4});
}

// Cash flows discounted at each bond's yield. An expression.
void bond_prices(Trial& trial) {
  const long bonds = 5003, dates = 61;
  const auto flows = uniform<double, dyn, dyn>(1, 0, 5, bonds, dates);
  const auto yields = uniform<double, dyn>(2, 0.01, 0.08, bonds);
  const auto times = uniform<double, dyn>(3, 0, 30, dates);
  Tensor<double, dyn> price;
  std::vector<double> expected(bonds);
  trial.compare({.sinter = [&] { price = sum<1>(flows * exp(-yields(whole, newaxis) * times)); },
                 .loops =
                     [&] {
                       loops::bond_prices(expected.data(), flows.data(), times.data(), yields.data(), bonds,
                                          dates);
                     },
                 .error = [&] { return gap(price, expected); },
                 .tolerance = 1e-12});
}

// A trinomial tree with early exercise, for many strikes. Expressions in a loop.
void american_put(Trial& trial) {
  const long options = 1501, steps = 49;
  const float up = 0.26f, down = 0.24f;
  const auto strikes = uniform<float, dyn>(1, 80, 120, options);
  const Tensor<float, dyn> levels = 100 * exp(0.02 * cast<float>(arange(2 * steps + 1) - steps));
  Tensor<float, dyn, dyn> exercise, value;
  Tensor<float, dyn> price;
  std::vector<float> expected(options);
  const auto program = [&] {
    exercise = relu(strikes(whole, newaxis) - levels);
    value = exercise;
    for (long t = 1; t < steps + 1; ++t) {
      value = maximum(exercise(whole, range(t, -t)), up * value(whole, after) + down * value(whole, before) +
                                                         (0.999f - up - down) * value(whole, inner));
    }
    price = value(whole, 0);
  };
  trial.compare({.sinter = program,
                 .loops =
                     [&] {
                       loops::american_put(expected.data(), strikes.data(), levels.data(), options, steps, up,
                                           down);
                     },
                 .error = [&] { return gap(price, expected); },
                 .tolerance = 1e-4});
}

// The mean of each book's worst historical losses. jit.
void expected_shortfall(Trial& trial) {
  const long books = 101, assets = 67, scenarios = 2503, tail = 25;
  const auto positions = uniform<float, dyn, dyn>(1, -1, 1, books, assets);
  const auto returns = uniform<float, dyn, dyn>(2, -0.05, 0.05, assets, scenarios);
  Tensor<float, dyn> shortfall;
  std::vector<float> expected(books);
  const auto risk = jit([](auto positions, auto returns, Index tail) {
    return -mean<1>(top_k<1>(matmul(positions, returns), tail, ascending).values);
  });
  trial.compare({.sinter = [&] { shortfall = risk(positions, returns, tail); },
                 .loops =
                     [&] {
                       loops::expected_shortfall(expected.data(), positions.data(), returns.data(), books,
                                                 assets, scenarios, tail);
                     },
                 .error = [&] { return gap(shortfall, expected); },
                 .tolerance = 1e-5});
}

// A sum over the rows that pass a filter on three columns. An expression.
void filtered_revenue(Trial& trial) {
  const long n = 1200007;
  const i32 first = 365, last = 730;
  const auto date = uniform<i32, dyn>(1, 0, 2500, n);
  const auto discount = uniform<u8, dyn>(2, 0, 11, n);
  const auto quantity = uniform<i16, dyn>(3, 1, 51, n);
  const auto cents = uniform<i32, dyn>(4, 100, 1e7, n);
  Tensor<i64> revenue;
  std::vector<i64> expected(1);
  const auto program = [&] {
    const auto keep = date >= first && date < last && discount >= 5 && discount <= 7 && quantity < 24;
    revenue = sum(where(keep, cents * cast<i32>(discount), 0));
  };
  trial.compare({.sinter = program,
                 .loops =
                     [&] {
                       loops::filtered_revenue(expected.data(), date.data(), discount.data(), quantity.data(),
                                               cents.data(), n, first, last);
                     },
                 .error = [&] { return gap(revenue, expected); }});
}

// Sales joined to customers, converted and totalled by region. jit.
void star_join(Trial& trial) {
  const long n = 500009, customers = 30011, regions = 25;
  const auto customer = uniform<i32, dyn>(1, 0, customers, n);
  const auto amount = uniform<float, dyn>(2, 1, 500, n);
  const auto region = uniform<u8, dyn>(3, 0, regions, customers);
  const auto rate = uniform<float, dyn>(4, 0.5, 2, customers);
  Tensor<double, dyn> totals;
  std::vector<double> expected(regions);
  const auto query = jit([](auto customer, auto amount, auto region, auto rate, Index regions) {
    return index_add<0>(zeros<double, dyn>(regions), take<0>(region, customer),
                        cast<double>(amount * take<0>(rate, customer)));
  });
  trial.compare({.sinter = [&] { totals = query(customer, amount, region, rate, regions); },
                 .loops =
                     [&] {
                       loops::star_join(expected.data(), customer.data(), amount.data(), region.data(),
                                        rate.data(), n, regions);
                     },
                 .error = [&] { return gap(totals, expected); },
                 .tolerance = 1e-7});
}

// Three probes of a Bloom filter for each key. An expression.
void bloom_probe(Trial& trial) {
  const long n = 400009;
  const u32 mask = (1 << 20) - 1;
  const auto keys = random_bits<u32, dyn>(1, n);
  const auto words = random_bits<u32, dyn>(2, mask / 32 + 1);
  Tensor<bool, dyn> found;
  std::vector<u8> expected(n);
  const auto program = [&] {
    const auto first = keys * 0x9E3779B1u;
    const auto step = (keys * 0x85EBCA6Bu) | 1;
    const auto probe = [&](u32 k) {
      const auto bit = ((first + k * step) >> 8) & mask;
      return ((take<0>(words, bit >> 5) >> (bit & 31)) & 1) == 1;
    };
    found = probe(0) && probe(1) && probe(2);
  };
  trial.compare({.sinter = program,
                 .loops = [&] { loops::bloom_probe(expected.data(), keys.data(), words.data(), n, mask); },
                 .error = [&] { return gap(found, expected); }});
}

// Pages of a column, stored as zigzag differences. An expression.
void delta_decode(Trial& trial) {
  const long pages = 251, n = 4093;
  const auto bases = uniform<i32, dyn>(1, 0, 1e6, pages);
  const auto codes = uniform<u16, dyn, dyn>(2, 0, 2000, pages, n);
  Tensor<i32, dyn, dyn> values;
  std::vector<i32> expected(pages * n);
  const auto program = [&] {
    const auto code = cast<i32>(codes);
    values = bases(whole, newaxis) + cast<i32>(cumulative_sum<1>((code >> 1) ^ -(code & 1)));
  };
  trial.compare({.sinter = program,
                 .loops = [&] { loops::delta_decode(expected.data(), bases.data(), codes.data(), pages, n); },
                 .error = [&] { return gap(values, expected); }});
}

// Click probabilities from all pairs of a sample's embeddings. jit.
void factorisation_machine(Trial& trial) {
  const long n = 4001, fields = 27, width = 24, rows = 20011;
  const auto ids = uniform<i32, dyn, dyn>(1, 0, rows, n, fields);
  const auto table = uniform<float, dyn, dyn>(2, -0.2, 0.2, rows, width);
  Tensor<float, dyn> score;
  std::vector<float> expected(n);
  const auto predict = jit([](auto ids, auto table) {
    const auto v = take<0>(table, ids);
    return sigmoid(0.5 * sum<1>(square(sum<1>(v)) - sum<1>(square(v))));
  });
  trial.compare(
      {.sinter = [&] { score = predict(ids, table); },
       .loops =
           [&] { loops::factorisation_machine(expected.data(), ids.data(), table.data(), n, fields, width); },
       .error = [&] { return gap(score, expected); },
       .tolerance = 1e-5});
}

// Distances to product-quantised items, from each query's tables. jit.
void product_codes(Trial& trial) {
  const long queries = 6, n = 25013, parts = 12;
  const auto codes = uniform<u8, dyn, dyn>(1, 0, 256, n, parts);
  const auto tables = uniform<float, dyn, dyn, 256>(2, 0, 1, queries, parts);
  Tensor<float, dyn, dyn> distance;
  std::vector<float> expected(queries * n);
  const auto score = jit([](auto codes, auto tables) {
    return sum<1>(take_along_axis<2>(tables, matrix_transpose(codes)(newaxis)));
  });
  trial.compare(
      {.sinter = [&] { distance = score(codes, tables); },
       .loops =
           [&] { loops::product_codes(expected.data(), codes.data(), tables.data(), queries, n, parts); },
       .error = [&] { return gap(distance, expected); },
       .tolerance = 1e-5});
}

}  // namespace

Batch commerce_batch() {
  return {"commerce",
          {{"black_scholes", black_scholes},
           {"drawdown", drawdown},
           {"bollinger", bollinger},
           {"bond_prices", bond_prices},
           {"american_put", american_put},
           {"expected_shortfall", expected_shortfall},
           {"filtered_revenue", filtered_revenue},
           {"star_join", star_join},
           {"bloom_probe", bloom_probe},
           {"delta_decode", delta_decode},
           {"factorisation_machine", factorisation_machine},
           {"product_codes", product_codes}}};
}

}  // namespace sinter::broad
