// Programs from genomics, weather, chemistry, robotics, mapping and graphics.
#include "harness.h"
#include "sciences_loops.h"

namespace sinter::broad {
namespace {

// The best match of a position weight matrix in each read. jit.
void motif_scan(Trial& trial) {
  const long reads = 1009, length = 301, width = 13;
  const auto bases = uniform<u8, dyn, dyn>(1, 0, 4, reads, length);
  const auto weights = uniform<float, dyn, 4>(2, -2, 1, width);
  Tensor<float, dyn> best;
  std::vector<float> expected(reads);
  const auto search = jit([](auto bases, auto weights) {
    const Index width = extent<0>(weights);
    return max<1>(
        sum<2>(take<0>(flatten(weights), cast<i64>(sliding_window<1>(bases, width)) + 4 * arange(width))));
  });
  trial.compare(
      {.sinter = [&] { best = search(bases, weights); },
       .loops =
           [&] { loops::motif_scan(expected.data(), bases.data(), weights.data(), reads, length, width); },
       .error = [&] { return gap(best, expected); },
       .tolerance = 1e-5});
}

// How often each run of six bases occurs. An expression.
void kmer_counts(Trial& trial) {
  const long n = 1000003;
  const auto bases = uniform<u8, dyn>(1, 0, 4, n);
  const Tensor<i32, 6> shifts = {10, 8, 6, 4, 2, 0};
  Tensor<i32, dyn> counts;
  std::vector<i32> expected(4096);
  trial.compare({.sinter =
                     [&] {
                       counts =
                           index_add<0>(zeros<i32, dyn>(4096),
                                        sum<1>(cast<i32>(sliding_window<0>(bases, known<6>)) << shifts), 1);
                     },
                 .loops = [&] { loops::kmer_counts(expected.data(), bases.data(), n); },
                 .error = [&] { return gap(counts, expected); }});
}

// From genotypes of 0, 1 or 2, where -1 is missing. An expression.
void allele_frequency(Trial& trial) {
  const long variants = 2003, people = 2504;
  const Tensor<i8, dyn, dyn> calls = uniform<i8, dyn, dyn>(1, 0.9, 4, variants, people) - 1;
  Tensor<float, dyn> frequency;
  std::vector<float> expected(variants);
  trial.compare({.sinter =
                     [&] {
                       frequency = cast<float>(sum<1>(maximum(calls, 0))) /
                                   cast<float>(2 * count_nonzero<1>(calls >= 0));
                     },
                 .loops = [&] { loops::allele_frequency(expected.data(), calls.data(), variants, people); },
                 .error = [&] { return gap(frequency, expected); },
                 .tolerance = 1e-6});
}

// The Magnus formula on a grid. An expression.
void dew_point(Trial& trial) {
  const long levels = 7, h = 181, w = 361;
  const auto celsius = uniform<float, dyn, dyn, dyn>(1, -30, 40, levels, h, w);
  const auto humidity = uniform<float, dyn, dyn, dyn>(2, 0.05, 1, levels, h, w);
  Tensor<float, dyn, dyn, dyn> dew;
  std::vector<float> expected(levels * h * w);
  const auto program = [&] {
    const auto g = log(humidity) + 17.625 * celsius / (243.04 + celsius);
    dew = 243.04 * g / (17.625 - g);
  };
  trial.compare(
      {.sinter = program,
       .loops = [&] { loops::dew_point(expected.data(), celsius.data(), humidity.data(), levels * h * w); },
       .error = [&] { return gap(dew, expected); },
       .tolerance = 1e-5});
}

// One step of a tracer carried by the wind. jit.
void upwind(Trial& trial) {
  const long levels = 17, h = 93, w = 183;
  const double step = 0.1;
  const auto q = uniform<double, dyn, dyn, dyn>(1, 0, 1, levels, h, w);
  const auto u = uniform<double, dyn, dyn, dyn>(2, -1, 1, levels, h, w);
  const auto v = uniform<double, dyn, dyn, dyn>(3, -1, 1, levels, h, w);
  Tensor<double, dyn, dyn, dyn> next;
  std::vector<double> expected(levels * (h - 2) * (w - 2));
  const auto advect = jit([](auto q, auto u, auto v, auto step) {
    const auto x = q(whole, inner, inner);
    const auto east = u(whole, inner, inner);
    const auto north = v(whole, inner, inner);
    return x - step * (east * where(east > 0, x - q(whole, inner, before), q(whole, inner, after) - x) +
                       north * where(north > 0, x - q(whole, before, inner), q(whole, after, inner) - x));
  });
  trial.compare(
      {.sinter = [&] { next = advect(q, u, v, step); },
       .loops = [&] { loops::upwind(expected.data(), q.data(), u.data(), v.data(), levels, h, w, step); },
       .error = [&] { return gap(next, expected); },
       .tolerance = 1e-12});
}

// The continuous ranked probability score of a forecast at each point. An expression.
void ensemble_crps(Trial& trial) {
  const long m = 21, n = 40009;
  const auto members = uniform<float, dyn, dyn>(1, -5, 5, m, n);
  const auto observed = uniform<float, dyn>(2, -5, 5, n);
  Tensor<float, dyn> score;
  std::vector<float> expected(n);
  trial.compare(
      {.sinter =
           [&] {
             score =
                 mean<0>(abs(members - observed)) - 0.5 * mean<0, 1>(abs(members(whole, newaxis) - members));
           },
       .loops = [&] { loops::ensemble_crps(expected.data(), members.data(), observed.data(), m, n); },
       .error = [&] { return gap(score, expected); },
       .tolerance = 1e-5});
}

// Soft-core forces in a periodic box, with a cutoff. jit.
void lennard_jones(Trial& trial) {
  const long n = 1103;
  const float box = 12;
  const auto position = uniform<float, dyn, 3>(1, 0, box, n);
  Tensor<float, dyn, 3> force;
  std::vector<float> expected(3 * n);
  const auto forces = jit([](auto position, auto box) {
    const auto offset = position(whole, newaxis) - position;
    const auto d = offset - box * round(offset / box);
    const auto r2 = sum<2>(square(d), keepdims);
    const auto s = 1 / (r2 + 0.5);
    const auto s3 = s * s * s;
    return sum<1>(where(r2 < 9, 24 * s * s3 * (2 * s3 - 1), 0) * d);
  });
  trial.compare({.sinter = [&] { force = forces(position, box); },
                 .loops = [&] { loops::lennard_jones(expected.data(), position.data(), n, box); },
                 .error = [&] { return gap(force, expected); },
                 .tolerance = 1e-4});
}

// The X-ray intensity of each reflection of a crystal. An expression.
void structure_factor(Trial& trial) {
  const long m = 701, n = 503;
  const auto waves = uniform<double, dyn, dyn>(1, -30, 30, m, 3);
  const auto atoms = uniform<double, dyn, dyn>(2, 0, 1, n, 3);
  const auto form = uniform<double, dyn>(3, 1, 8, n);
  Tensor<double, dyn> intensity;
  std::vector<double> expected(m);
  const auto program = [&] {
    const auto phase = matmul(waves, matrix_transpose(atoms));
    intensity = square(matmul(cos(phase), form)) + square(matmul(sin(phase), form));
  };
  trial.compare(
      {.sinter = program,
       .loops =
           [&] { loops::structure_factor(expected.data(), waves.data(), atoms.data(), form.data(), m, n); },
       .error = [&] { return gap(intensity, expected); },
       .tolerance = 1e-10});
}

// Where the tip of a planar arm is, for many poses. jit.
void arm_reach(Trial& trial) {
  const long n = 50021, m = 7;
  const auto joints = uniform<float, dyn, dyn>(1, -1.5, 1.5, n, m);
  const auto links = uniform<float, dyn>(2, 0.1, 0.5, m);
  Tensor<float, dyn> x, y;
  std::vector<float> expected_x(n), expected_y(n);
  const auto reach = jit([](auto joints, auto links) {
    const auto angle = cumulative_sum<1>(joints);
    return std::tuple{sum<1>(links * cos(angle)), sum<1>(links * sin(angle))};
  });
  trial.compare(
      {.sinter = [&] { std::tie(x, y) = reach(joints, links); },
       .loops =
           [&] { loops::arm_reach(expected_x.data(), expected_y.data(), joints.data(), links.data(), n, m); },
       .error = [&] { return std::max(gap(x, expected_x), gap(y, expected_y)); },
       .tolerance = 1e-5});
}

// Sunlight on a terrain, from Horn's slopes. An expression.
void hillshade(Trial& trial) {
  const long h = 901, w = 1201;
  const float scale = 1.f / 240;
  const auto height = uniform<i16, dyn, dyn>(1, 400, 460, h, w);
  Tensor<float, dyn, dyn> shade;
  std::vector<float> expected((h - 2) * (w - 2));
  const auto program = [&] {
    const auto z = cast<float>(height);
    const auto across = z(whole, after) - z(whole, before);
    const auto down = z(after) - z(before);
    const auto x = scale * (across(before) + 2 * across(inner) + across(after));
    const auto y = scale * (down(whole, before) + 2 * down(whole, inner) + down(whole, after));
    shade = relu((0.7 + 0.5 * x - 0.5 * y) * rsqrt(1 + x * x + y * y));
  };
  trial.compare({.sinter = program,
                 .loops = [&] { loops::hillshade(expected.data(), height.data(), h, w, scale); },
                 .error = [&] { return gap(shade, expected); },
                 .tolerance = 1e-5});
}

// The first hit of each ray from the origin. Whole coordinates keep the test for a hit exact. jit.
void ray_spheres(Trial& trial) {
  const long n = 60013, m = 37;
  const Tensor<float, dyn, 3> rays = floor(uniform<float, dyn, 3>(1, 1, 40, n));
  const Tensor<float, dyn, 3> centres = floor(uniform<float, dyn, 3>(2, 5, 40, m));
  const Tensor<float, dyn> radii = floor(uniform<float, dyn>(3, 1, 5, m));
  Tensor<float, dyn> depth;
  std::vector<float> expected(n);
  const auto trace = jit([](auto rays, auto centres, auto radii) {
    const auto along = matmul(rays, matrix_transpose(centres));
    const auto length = sum<1>(square(rays), keepdims);
    const auto d = square(along) - length * (sum<1>(square(centres)) - square(radii));
    return min<1>(where(d > 0, (along - sqrt(relu(d))) / length, 100));
  });
  trial.compare(
      {.sinter = [&] { depth = trace(rays, centres, radii); },
       .loops = [&] { loops::ray_spheres(expected.data(), rays.data(), centres.data(), radii.data(), n, m); },
       .error = [&] { return gap(depth, expected); },
       .tolerance = 1e-6});
}

// Each vertex moved by a blend of four bones. jit.
void skinning(Trial& trial) {
  const long n = 90001, count = 67;
  const auto vertices = uniform<float, dyn, 3>(1, -1, 1, n);
  const auto ids = uniform<u8, dyn, 4>(2, 0, count, n);
  const auto weights = uniform<float, dyn, 4>(3, 0, 0.5, n);
  const auto bones = uniform<float, dyn, 3, 4>(4, -1, 1, count);
  Tensor<float, dyn, 3> posed;
  std::vector<float> expected(3 * n);
  const auto pose = jit([](auto vertices, auto ids, auto weights, auto bones) {
    const auto blend = sum<1>(take<0>(bones, ids) * weights(ellipsis, newaxis, newaxis));
    return sum<2>(blend(ellipsis, range<3>(0)) * vertices(whole, newaxis)) + blend(ellipsis, 3);
  });
  trial.compare({.sinter = [&] { posed = pose(vertices, ids, weights, bones); },
                 .loops =
                     [&] {
                       loops::skinning(expected.data(), vertices.data(), ids.data(), weights.data(),
                                       bones.data(), n);
                     },
                 .error = [&] { return gap(posed, expected); },
                 .tolerance = 1e-5});
}

}  // namespace

Batch sciences_batch() {
  return {"sciences",
          {{"motif_scan", motif_scan},
           {"kmer_counts", kmer_counts},
           {"allele_frequency", allele_frequency},
           {"dew_point", dew_point},
           {"upwind", upwind},
           {"ensemble_crps", ensemble_crps},
           {"lennard_jones", lennard_jones},
           {"structure_factor", structure_factor},
           {"arm_reach", arm_reach},
           {"hillshade", hillshade},
           {"ray_spheres", ray_spheres},
           {"skinning", skinning}}};
}

}  // namespace sinter::broad
