#include "sinter/codegen/llvm/expression.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace sinter::codegen {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

llvm::Type* with_lanes(llvm::Type* element, int lanes) {
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

int lanes_of(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? static_cast<int>(vector->getNumElements()) : 1;
}

class ExpressionEmitter {
 public:
  ExpressionEmitter(llvm::IRBuilder<>& ir, const Target& target) : ir_(ir), target_(target) {}

  Value* emit(const Instruction& instruction, Type from, Value* a, Value* b, Value* c) {
    const Type to = instruction.type;
    llvm::Type* type = llvm_type(ir_, to, instruction.lanes);
    // Picks by the kind of the operands.
    const auto pick = [&](auto for_float, auto for_signed, auto for_unsigned) {
      return is_float(from) ? for_float : is_signed(from) ? for_signed : for_unsigned;
    };
    using Op = llvm::Instruction;
    using Compare = llvm::CmpInst;
    // clang-format off
    switch (instruction.code) {
      case Code::literal: return literal(instruction);
      case Code::shuffle: return shuffle(a, b, {instruction.data.begin(), instruction.data.end()});
      case Code::extract: return ir_.CreateExtractElement(a, b);
      case Code::insert: return ir_.CreateInsertElement(a, b, c);
      case Code::reinterpret: return ir_.CreateBitCast(a, type);
      case Code::convert: return convert(a, from, to, instruction.lanes);
      case Code::select: return ir_.CreateSelect(a, b, c);
      case Code::add: return ir_.CreateBinOp(pick(Op::FAdd, Op::Add, Op::Add), a, b);
      case Code::subtract: return ir_.CreateBinOp(pick(Op::FSub, Op::Sub, Op::Sub), a, b);
      case Code::multiply: return ir_.CreateBinOp(pick(Op::FMul, Op::Mul, Op::Mul), a, b);
      case Code::divide: return ir_.CreateBinOp(pick(Op::FDiv, Op::SDiv, Op::UDiv), a, b);
      case Code::multiply_high: return multiply_high(a, b);
      case Code::fma: return ir_.CreateIntrinsic(intrinsic::fma, {type}, {a, b, c});
      case Code::negate: return ir_.CreateFNeg(a);
      case Code::abs: return is_float(from) ? ir_.CreateUnaryIntrinsic(intrinsic::fabs, a)
                                            : ir_.CreateBinaryIntrinsic(intrinsic::abs, a, ir_.getFalse());
      case Code::sqrt: return ir_.CreateUnaryIntrinsic(intrinsic::sqrt, a);
      case Code::floor: return ir_.CreateUnaryIntrinsic(intrinsic::floor, a);
      case Code::ceil: return ir_.CreateUnaryIntrinsic(intrinsic::ceil, a);
      case Code::trunc: return ir_.CreateUnaryIntrinsic(intrinsic::trunc, a);
      case Code::round: return ir_.CreateUnaryIntrinsic(intrinsic::roundeven, a);
      case Code::minimum: return extremum(/*least=*/true, from, a, b);
      case Code::maximum: return extremum(/*least=*/false, from, a, b);
      case Code::equal: return ir_.CreateCmp(pick(Compare::FCMP_OEQ, Compare::ICMP_EQ, Compare::ICMP_EQ), a, b);
      case Code::not_equal: return ir_.CreateCmp(pick(Compare::FCMP_UNE, Compare::ICMP_NE, Compare::ICMP_NE), a, b);
      case Code::less: return ir_.CreateCmp(pick(Compare::FCMP_OLT, Compare::ICMP_SLT, Compare::ICMP_ULT), a, b);
      case Code::less_equal: return ir_.CreateCmp(pick(Compare::FCMP_OLE, Compare::ICMP_SLE, Compare::ICMP_ULE), a, b);
      case Code::bit_and: return ir_.CreateAnd(a, b);
      case Code::bit_or: return ir_.CreateOr(a, b);
      case Code::bit_xor: return ir_.CreateXor(a, b);
      case Code::shift_left: return ir_.CreateShl(a, b);
      case Code::shift_right: return is_signed(from) ? ir_.CreateAShr(a, b) : ir_.CreateLShr(a, b);
      case Code::popcount: return ir_.CreateUnaryIntrinsic(intrinsic::ctpop, a);
      case Code::leading_zeros: return ir_.CreateBinaryIntrinsic(intrinsic::ctlz, a, ir_.getFalse());
      case Code::any: return ir_.CreateIsNotNull(ir_.CreateBitCast(a, ir_.getIntNTy(lanes_of(a))));
      case Code::dot: return call(dot_intrinsic(to), {a, b, c}, type);
      default: return by_registers(a, [&](Value* x, int first) { return float_tool(instruction, x, first, b, c); });
    }
    // clang-format on
  }

 private:
  Value* literal(const Instruction& instruction) {
    llvm::Type* element = llvm_type(ir_, instruction.type, 1);
    std::vector<llvm::Constant*> lanes;
    for (const std::int64_t bits : instruction.data) {
      llvm::Constant* integer = ir_.getIntN(element->getScalarSizeInBits(), bits);
      lanes.push_back(llvm::ConstantExpr::getBitCast(integer, element));
    }
    lanes.resize(instruction.lanes, lanes[0]);
    return instruction.lanes == 1 ? lanes[0] : llvm::ConstantVector::get(lanes);
  }

  /// A vector of `count` lanes from `first` on, which are undefined past the end of the value.
  Value* window(Value* value, int first, int count) {
    const int lanes = lanes_of(value);
    if (lanes == 1) {
      auto* type = llvm::FixedVectorType::get(value->getType(), count);
      return ir_.CreateInsertElement(llvm::PoisonValue::get(type), value, std::uint64_t{0});
    }
    if (first == 0 && count == lanes) return value;
    std::vector<int> picks(count, -1);
    std::iota(picks.begin(), picks.begin() + std::min(count, lanes - first), first);
    return ir_.CreateShuffleVector(value, picks);
  }

  Value* shuffle(Value* a, Value* b, std::vector<int> picks) {
    const int split = lanes_of(a);
    if (picks.size() == 1) return ir_.CreateExtractElement(a, std::max(picks[0], 0));
    if (b == nullptr) {
      return ir_.CreateShuffleVector(split == 1 ? window(a, 0, static_cast<int>(picks.size())) : a, picks);
    }
    const int width = std::max({split, lanes_of(b), 2});
    for (int& pick : picks) pick += pick >= split ? width - split : 0;
    a = window(a, 0, width);
    return ir_.CreateShuffleVector(a, window(b, 0, width), picks);
  }

  Value* convert(Value* value, Type from, Type to, int lanes) {
    llvm::Type* type = llvm_type(ir_, to, lanes);
    llvm::Type* half = with_lanes(ir_.getHalfTy(), lanes);
    if (from == Type::f16) return ir_.CreateFPExt(ir_.CreateBitCast(value, half), type);
    if (to == Type::f16) return ir_.CreateBitCast(ir_.CreateFPTrunc(value, half), type);
    return ir_.CreateCast(llvm::CastInst::getCastOpcode(value, is_signed(from), type, is_signed(to)), value,
                          type);
  }

  Value* multiply_high(Value* a, Value* b) {
    Value* wide = ir_.CreateZExt(a, ir_.getInt128Ty());
    return ir_.CreateTrunc(ir_.CreateLShr(ir_.CreateMul(wide, ir_.CreateZExt(b, wide->getType())), 64),
                           a->getType());
  }

  Value* extremum(bool least, Type type, Value* a, Value* b) {
    if (is_float(type)) {
      return ir_.CreateSelect(least ? ir_.CreateFCmpOLT(a, b) : ir_.CreateFCmpOGT(a, b), a, b);
    }
    if (is_signed(type)) return ir_.CreateBinaryIntrinsic(least ? intrinsic::smin : intrinsic::smax, a, b);
    return ir_.CreateBinaryIntrinsic(least ? intrinsic::umin : intrinsic::umax, a, b);
  }

  /// Calls a target's intrinsic, whatever lane types this version of LLVM gives its operands.
  Value* call(intrinsic::ID id, std::vector<Value*> arguments, llvm::Type* result) {
    const llvm::FunctionType* signature = intrinsic::getType(ir_.getContext(), id);
    for (unsigned i = 0; i < arguments.size(); ++i) {
      arguments[i] = ir_.CreateBitCast(arguments[i], signature->getParamType(i));
    }
    return ir_.CreateBitCast(ir_.CreateIntrinsic(id, llvm::ArrayRef<llvm::Type*>(), arguments), result);
  }

  [[nodiscard]] intrinsic::ID dot_intrinsic(Type sum) const {
    if (sum == Type::f32) return intrinsic::x86_avx512bf16_dpbf16ps_512;
    return target_.vector_bytes == 64 ? intrinsic::x86_avx512_vpdpbusd_512
                                      : intrinsic::x86_avx512_vpdpbusd_256;
  }

  /// Applies `function(register, its first lane)` to each whole register of a value, padding the last.
  Value* by_registers(Value* value, llvm::function_ref<Value*(Value*, int)> function) {
    const int width = 8 * target_.vector_bytes / static_cast<int>(value->getType()->getScalarSizeInBits());
    const int lanes = lanes_of(value);
    std::vector<Value*> parts;
    for (int first = 0; first < lanes; first += width) {
      parts.push_back(function(window(value, first, width), first));
    }
    if (lanes == 1) return ir_.CreateExtractElement(parts[0], std::uint64_t{0});
    return window(parts.size() == 1 ? parts[0] : llvm::concatenateVectors(ir_, parts), 0, lanes);
  }

  Value* float_tool(const Instruction& instruction, Value* x, int first, Value* b, Value* c) {
    const bool single = instruction.type == Type::f32;
    const auto tool = [&](intrinsic::ID for_f32, intrinsic::ID for_f64, std::vector<Value*> arguments) {
      return call(single ? for_f32 : for_f64, std::move(arguments), x->getType());
    };
    Value* unused = llvm::Constant::getNullValue(x->getType());
    Value* all = llvm::Constant::getAllOnesValue(ir_.getIntNTy(lanes_of(x)));
    Value* current_rounding = ir_.getInt32(4);
    switch (instruction.code) {
      case Code::scale:
        return tool(intrinsic::x86_avx512_mask_scalef_ps_512, intrinsic::x86_avx512_mask_scalef_pd_512,
                    {x, window(b, first, lanes_of(x)), unused, all, current_rounding});
      case Code::exponent:
        return tool(intrinsic::x86_avx512_mask_getexp_ps_512, intrinsic::x86_avx512_mask_getexp_pd_512,
                    {x, unused, all, current_rounding});
      case Code::mantissa:  // The immediate asks for [3/4, 3/2), no sign, and NaN below zero.
        return tool(intrinsic::x86_avx512_mask_getmant_ps_512, intrinsic::x86_avx512_mask_getmant_pd_512,
                    {x, ir_.getInt32(0b1111), unused, all, current_rounding});
      case Code::rsqrt_estimate:
        return tool(intrinsic::x86_avx512_rsqrt14_ps_512, intrinsic::x86_avx512_rsqrt14_pd_512,
                    {x, unused, all});
      case Code::lookup:
        if (c == nullptr) {
          return tool(intrinsic::x86_avx512_permvar_sf_512, intrinsic::x86_avx512_permvar_df_512, {b, x});
        }
        return tool(intrinsic::x86_avx512_vpermi2var_ps_512, intrinsic::x86_avx512_vpermi2var_pd_512,
                    {b, x, c});
      default:
        throw std::logic_error("not an expression");
    }
  }

  llvm::IRBuilder<>& ir_;
  const Target& target_;
};

}  // namespace

llvm::Type* llvm_type(llvm::IRBuilder<>& ir, Type type, int lanes) {
  if (type == Type::f32) return with_lanes(ir.getFloatTy(), lanes);
  if (type == Type::f64) return with_lanes(ir.getDoubleTy(), lanes);
  return with_lanes(ir.getIntNTy(type == Type::boolean ? 1 : 8 * size_of(type)), lanes);
}

Value* emit_expression(llvm::IRBuilder<>& ir, const Target& target, const Instruction& instruction, Type from,
                       const std::array<Value*, 3>& operands) {
  return ExpressionEmitter(ir, target).emit(instruction, from, operands[0], operands[1], operands[2]);
}

}  // namespace sinter::codegen
