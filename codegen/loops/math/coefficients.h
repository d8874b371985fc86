// Written by tools/math/coefficients.sollya.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace sinter::codegen::math {

/// A polynomial, from its constant term up, or a table.
struct Coefficients {
  std::initializer_list<double> f32;
  std::initializer_list<double> f64;
};

// clang-format off
/// (e^r - 1 - r) / r^2, for |r| <= ln(2) / 2.
inline constexpr Coefficients kExpm1 = {
    {0x1p-1, 0x1.555556p-3, 0x1.5555p-5, 0x1.110fc2p-7, 0x1.6d3078p-10, 0x1.a2da0ep-13},
    {0x1p-1, 0x1.5555555555557p-3, 0x1.5555555555557p-5, 0x1.111111111004bp-7,
     0x1.6c16c16c1564ap-10, 0x1.a01a01ac2286ap-13, 0x1.a01a01abd7523p-16, 0x1.71de019c070b8p-19,
     0x1.27e4ceda06488p-22, 0x1.af4ef0ef5b5bap-26, 0x1.1f88b5daa639ap-29}};

/// 2^(k / size).
inline constexpr Coefficients kPowersOfTwo = {
    {0x1p0, 0x1.059b0ep0, 0x1.0b5586p0, 0x1.11301ep0, 0x1.172b84p0, 0x1.1d4874p0,
     0x1.2387a6p0, 0x1.29e9ep0, 0x1.306fep0, 0x1.371a74p0, 0x1.3dea64p0, 0x1.44e086p0,
     0x1.4bfdaep0, 0x1.5342b6p0, 0x1.5ab07ep0, 0x1.6247ecp0, 0x1.6a09e6p0, 0x1.71f75ep0,
     0x1.7a1148p0, 0x1.82589ap0, 0x1.8ace54p0, 0x1.93737cp0, 0x1.9c4918p0, 0x1.a5503cp0,
     0x1.ae89fap0, 0x1.b7f77p0, 0x1.c199bep0, 0x1.cb720ep0, 0x1.d5818ep0, 0x1.dfc974p0,
     0x1.ea4afap0, 0x1.f50766p0},
    {0x1p0, 0x1.0b5586cf9890fp0, 0x1.172b83c7d517bp0, 0x1.2387a6e756238p0,
     0x1.306fe0a31b715p0, 0x1.3dea64c123422p0, 0x1.4bfdad5362a27p0, 0x1.5ab07dd485429p0,
     0x1.6a09e667f3bcdp0, 0x1.7a11473eb0187p0, 0x1.8ace5422aa0dbp0, 0x1.9c49182a3f09p0,
     0x1.ae89f995ad3adp0, 0x1.c199bdd85529cp0, 0x1.d5818dcfba487p0, 0x1.ea4afa2a490dap0}};

/// (e^r - 1) / r, between neighbours in kPowersOfTwo.
inline constexpr Coefficients kExpNearPower = {
    {0x1.0000f6p0, 0x1p-1},
    {0x1.0000000000003p0, 0x1.0000000000007p-1, 0x1.555555547aea6p-3, 0x1.5555555402d68p-5,
     0x1.11123e0ef17abp-7, 0x1.6c18c04e8bd16p-10}};

/// (2 atanh(s) - 2 s) / s^3 in z = s^2, for |s| <= 1/5.
inline constexpr Coefficients kLog = {
    {0x1.555566p-1, 0x1.99616cp-2, 0x1.32dc26p-2},
    {0x1.5555555555555p-1, 0x1.999999999a008p-2, 0x1.24924923cccf4p-2, 0x1.c71c72f137c3fp-3,
     0x1.745ca7aa58afap-3, 0x1.3b2a7126a1ee7p-3, 0x1.0e8136b534634p-3, 0x1.16ea8853f37e5p-3}};

/// (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5, likewise.
inline constexpr Coefficients kLogTail = {
    {},
    {0x1.9999999999999p-2, 0x1.2492492492a62p-2, 0x1.c71c71c5b725ap-3, 0x1.745d1853a5a48p-3,
     0x1.3b134c2e81171p-3, 0x1.1125aacafc2fp-3, 0x1.dd3e0ffe3e25bp-4, 0x1.f3ecbf92306ecp-4}};

/// 20 / k for k from 15 to 30, at k mod 16.
inline constexpr Coefficients kReciprocals = {
    {0x1.4p0, 0x1.2d2d2ep0, 0x1.1c71c8p0, 0x1.0d7944p0, 0x1p0, 0x1.e79e7ap-1,
     0x1.d1745ep-1, 0x1.bd37a6p-1, 0x1.aaaaaap-1, 0x1.99999ap-1, 0x1.89d89ep-1, 0x1.7b425ep-1,
     0x1.6db6dcp-1, 0x1.611a7cp-1, 0x1.555556p-1, 0x1.555556p0},
    {0x1.4p0, 0x1.2d2d2d2d2d2d3p0, 0x1.1c71c71c71c72p0, 0x1.0d79435e50d79p0,
     0x1p0, 0x1.e79e79e79e79ep-1, 0x1.d1745d1745d17p-1, 0x1.bd37a6f4de9bdp-1,
     0x1.aaaaaaaaaaaabp-1, 0x1.999999999999ap-1, 0x1.89d89d89d89d9p-1, 0x1.7b425ed097b42p-1,
     0x1.6db6db6db6db7p-1, 0x1.611a7b9611a7cp-1, 0x1.5555555555555p-1, 0x1.5555555555555p0}};

/// -log of each.
inline constexpr Coefficients kLogsOfReciprocals = {
    {-0x1.c8ff7cp-3, -0x1.4cd6cp-3, -0x1.af8e8ep-4, -0x1.a431e8p-5, 0, 0x1.8fb062p-5,
     0x1.8663fp-4, 0x1.1e3b86p-3, 0x1.756504p-3, 0x1.c8ff7ap-3, 0x1.0ca936p-2, 0x1.334eap-2,
     0x1.588c2cp-2, 0x1.7c7b26p-2, 0x1.9f323cp-2, -0x1.269624p-2},
    {-0x1.c8ff7c79a9a22p-3, -0x1.4cd6b97964179p-3, -0x1.af8e8210a4161p-4, -0x1.a431d5bcc193p-5,
     0, 0x1.8fb063ef2c7f1p-5, 0x1.8663f793c46c9p-4, 0x1.1e3b825dd05edp-3,
     0x1.7565011e49675p-3, 0x1.c8ff7c79a9a2p-3, 0x1.0ca937be1b9dbp-2, 0x1.334e9e47d07f6p-2,
     0x1.588c2d913348fp-2, 0x1.7c7b282d0d46ap-2, 0x1.9f323ecbf984dp-2, -0x1.269621134db91p-2}};

/// (log(1 + r) - r) / r^2, between neighbours in kReciprocals.
inline constexpr Coefficients kLogNearOne = {
    {-0x1.000004p-1, 0x1.557e5p-2, -0x1.ff27fcp-3},
    {-0x1.ffffffffffffp-2, 0x1.555555555590cp-2, -0x1.000000007992cp-2, 0x1.99999988755c9p-3,
     -0x1.5555437001d4p-3, 0x1.2492dcf74f6ep-3, -0x1.006c25b5fc4a5p-3, 0x1.c4a48c786669ap-4}};

/// (sin(r) - r) / r^3 in z = r^2, for |r| a little over pi / 4.
inline constexpr Coefficients kSin = {
    {-0x1.555552p-3, 0x1.110bc4p-7, -0x1.9a9e2ap-13},
    {-0x1.5555555555554p-3, 0x1.1111111110a1dp-7, -0x1.a01a019e3ceccp-13, 0x1.71de3748fc542p-19,
     -0x1.ae5fc29bb38b5p-26, 0x1.5df301fcbe6c7p-33}};

/// (cos(r) - 1) / r^2, likewise.
inline constexpr Coefficients kCos = {
    {-0x1p-1, 0x1.55554ep-5, -0x1.6c0e4ep-10, 0x1.9a7352p-16},
    {-0x1p-1, 0x1.5555555555552p-5, -0x1.6c16c16c15ee5p-10, 0x1.a01a019df4239p-16,
     -0x1.27e4f8e86304dp-22, 0x1.1eea7b9bca0ccp-29, -0x1.8ff514e19316ep-37}};

/// (tan(r) - r) / r^3, likewise.
inline constexpr Coefficients kTan = {
    {0x1.555564p-2, 0x1.110c98p-3, 0x1.bb06aap-5, 0x1.5afbd4p-6, 0x1.6bcddap-7, -0x1.01575ep-12,
     0x1.298d2p-8},
    {0x1.55555555554b8p-2, 0x1.111111111beecp-3, 0x1.ba1ba1b1b358p-5, 0x1.664f4a2724338p-6,
     0x1.226e04c510a12p-7, 0x1.d6db11fe7186cp-9, 0x1.7d452e23717eep-10, 0x1.38b1372be3472p-11,
     0x1.ca30e2ebd59bfp-13, 0x1.2ed7ea256f34fp-13, -0x1.38f0b7dd6821bp-15, 0x1.a099d7fb91d29p-14,
     -0x1.a47928df58d5ep-15, 0x1.72e39561ed0f7p-16}};

/// (asin(s) - s) / s^3 in z = s^2, for |s| <= 1/2.
inline constexpr Coefficients kAsin = {
    {0x1.5555cap-3, 0x1.330176p-4, 0x1.74885ep-5, 0x1.8bcab2p-6, 0x1.59b864p-5},
    {0x1.5555555555387p-3, 0x1.333333336f856p-4, 0x1.6db6db41d6c95p-5, 0x1.f1c72c6c2b0c6p-6,
     0x1.6e89ef987e229p-6, 0x1.1c6c25cbd877bp-6, 0x1.c6f8a6485da2ap-7, 0x1.8ee3924659c21p-7,
     0x1.aabd4199ef36dp-8, 0x1.40ab339467dd1p-6, -0x1.0aea37d9a7e37p-6, 0x1.05caaee2acfe5p-5}};

/// (atan(q) - q) / q^3 in z = q^2, for |q| <= 1.
inline constexpr Coefficients kAtan = {
    {-0x1.5554e6p-2, 0x1.997afp-3, -0x1.231c22p-3, 0x1.b56f76p-4, -0x1.368fcap-4, 0x1.64f252p-5,
     -0x1.0fdeb4p-6, 0x1.865046p-9},
    {-0x1.555555555552ap-2, 0x1.9999999995aefp-3, -0x1.2492492392569p-3, 0x1.c71c71842f46ap-4,
     -0x1.745d11fbc733p-4, 0x1.3b136a1effa48p-4, -0x1.110e6dd60ba4p-4, 0x1.e1bcfafdd5d93p-5,
     -0x1.ae645c7838f8dp-5, 0x1.82eee4cb611f8p-5, -0x1.59d883627bea4p-5, 0x1.2c994bf727859p-5,
     -0x1.eb4d125362124p-6, 0x1.69dd673d76c32p-6, -0x1.caa1185fb6a57p-7, 0x1.dc1238519996fp-8,
     -0x1.7eb4df9e86863p-9, 0x1.ba519730e6b04p-11, -0x1.44b64c102eed2p-13, 0x1.c4c104da2fd47p-17}};

/// erf(x) / x - 1 in z = x^2, for |x| <= 1.
inline constexpr Coefficients kErfNearZero = {
    {0x1.06eba8p-3, -0x1.81274p-2, 0x1.ce2d52p-4, -0x1.b7fec4p-6, 0x1.542fecp-8, -0x1.a5197ap-11,
     0x1.4c5cb4p-14},
    {0x1.06eba8214db68p-3, -0x1.812746b0379b5p-2, 0x1.ce2f21a040b02p-4, -0x1.b82ce311f7069p-6,
     0x1.565bccf908894p-8, -0x1.c02db03ff6859p-11, 0x1.f9a2bb4bba0e4p-14, -0x1.f4ca5bb2856d7p-17,
     0x1.b9807f233887fp-20, -0x1.5c0bc3130e26fp-23, 0x1.d73d744d56d18p-27, -0x1.ac1a4196e3b8fp-31}};

/// log(erfc(1 + u)), as closely as erf needs it, up to where erf is 1.
inline constexpr Coefficients kLogErfc = {
    {-0x1.d97fcp0, -0x1.51c9a2p1, -0x1.afae04p-1, -0x1.53d6fap-5, 0x1.4370bep-7, -0x1.dbac94p-10,
     0x1.8004e6p-13},
    {-0x1.d97fbf27aa2a2p0, -0x1.51c9b0006c171p1, -0x1.afabc11a3446cp-1, -0x1.5477f08d89cecp-5,
     0x1.48c9d17a25abap-7, -0x1.033f2791ec40fp-9, 0x1.f1a3aacc1da58p-13, 0x1.ba3f0ad3a9e64p-16,
     -0x1.ca58ad6a45656p-16, 0x1.4a05591b0d096p-17, -0x1.33e6ae8972267p-19, 0x1.598700d052e31p-22,
     -0x1.d215b7164146ap-29, -0x1.6166e6ee2409dp-27, 0x1.52bdbca7a98dfp-29, -0x1.2c90b17505d6dp-32,
     0x1.ba87f700b7e3ap-37}};

/// erf in 32 pieces of width 1/8, or 16 of width 13/32: a row for each power.
inline constexpr Coefficients kErfPieces = {
    {0, 0x1.1f5e1ap-3, 0x1.1af54ep-2, 0x1.9dd0d2p-2, 0x1.0a7ef6p-1, 0x1.3f196ep-1,
     0x1.6c1c98p-1, 0x1.91724ap-1, 0x1.af767ap-1, 0x1.c6dad2p-1, 0x1.d8865ep-1, 0x1.e5768cp-1,
     0x1.eea556p-1, 0x1.f4f694p-1, 0x1.f92d08p-1, 0x1.fbe61ep-1, 0x1.fd9ae2p-1, 0x1.fea422p-1,
     0x1.ff4048p-1, 0x1.ff996p-1, 0x1.ffcaa8p-1, 0x1.ffe514p-1, 0x1.fff2dp-1, 0x1.fff9bap-1,
     0x1.fffd1ap-1, 0x1.fffeb4p-1, 0x1.ffff7p-1, 0x1.ffffc4p-1, 0x1.ffffe8p-1, 0x1.fffff6p-1,
     0x1.fffffcp-1, 0x1p0, 0x1.20dd74p0, 0x1.1c62f2p0, 0x1.0f5d1p0, 0x1.f5f0c6p-1,
     0x1.c1efcap-1, 0x1.86e96ep-1, 0x1.492e4cp-1, 0x1.0cab6cp-1, 0x1.a91206p-2, 0x1.45e9bp-2,
     0x1.e4654ep-3, 0x1.5ce5aap-3, 0x1.e72386p-4, 0x1.499d4ap-4, 0x1.b0552p-5, 0x1.12ce96p-5,
     0x1.529b5cp-6, 0x1.9461cep-7, 0x1.d4136p-8, 0x1.0690ep-8, 0x1.1d821cp-9, 0x1.2ce73ep-10,
     0x1.335f08p-11, 0x1.30515ep-12, 0x1.24064ep-13, 0x1.0f9b26p-14, 0x1.e9af76p-16, 0x1.abd9dap-17,
     0x1.6a529ap-18, 0x1.2963f2p-19, 0x1.d92b38p-21, 0, 0x1.b0f7a8p-17, -0x1.1c6208p-3,
     -0x1.0f5c72p-2, -0x1.7871ap-2, -0x1.c1f1b2p-2, -0x1.e8a544p-2, -0x1.edca88p-2, -0x1.d63158p-2,
     -0x1.a90e52p-2, -0x1.6ea2c4p-2, -0x1.2ec284p-2, -0x1.dfb812p-3, -0x1.6d639cp-3, -0x1.0bd49ep-3,
     -0x1.7a5ab8p-4, -0x1.0183e4p-4, -0x1.52cb04p-5, -0x1.ade1b2p-6, -0x1.079b3p-6, -0x1.36d8a8p-7,
     -0x1.62f9dp-8, -0x1.880114p-9, -0x1.a9221ap-10, -0x1.b155aep-11, -0x1.9d87c6p-12, -0x1.ad78b2p-13,
     -0x1.be3108p-14, -0x1.291e18p-14, -0x1.8dc612p-15, -0x1.54d884p-18, 0x1.3625b8p-19, 0,
     -0x1.81e9fep-2, -0x1.6ed0fp-2, -0x1.3c32bcp-2, -0x1.e0906ep-3, -0x1.2be69ap-3, -0x1.c92f9p-5,
     0x1.b28e54p-6, 0x1.7b4c36p-4, 0x1.1ab206p-3, 0x1.4c157cp-3, 0x1.56a418p-3, 0x1.4325b6p-3,
     0x1.1c0398p-3, 0x1.d6589cp-4, 0x1.716a24p-4, 0x1.1477d4p-4, 0x1.8b908ep-5, 0x1.0f2486p-5,
     0x1.64c9b8p-6, 0x1.c34288p-7, 0x1.129866p-7, 0x1.41d9b2p-8, 0x1.6b937p-9, 0x1.8c1368p-10,
     0x1.a05292p-11, 0x1.a668e8p-12, 0x1.9ddd1ap-13, 0x1.87b09cp-14, 0x1.66305cp-15, 0x1.3c8b5p-16,
     0x1.0e6b96p-17, 0, 0x1.03a6ecp-6, 0x1.178286p-4, 0x1.02ace2p-3, 0x1.4ff49p-3,
     0x1.799c3ep-3, 0x1.6b6e6cp-3, 0x1.3c9952p-3, 0x1.dd8db2p-4, 0x1.0fdfe2p-4, 0x1.97a89ap-6,
     -0x1.cc2be4p-9, -0x1.04a2a8p-5, -0x1.4fc67ep-5, -0x1.871026p-5, -0x1.6fd14p-5, -0x1.89e34p-5,
     -0x1.e87962p-6, -0x1.823982p-6, -0x1.f207e2p-7, -0x1.39125ap-6, -0x1.def754p-7, -0x1.482f3ap-7,
     -0x1.5a5028p-10, -0x1.caff92p-9, -0x1.7e91fcp-8, -0x1.0e4666p-14, 0x1.0f775p-9, 0x1.6bdca4p-8,
     0x1.7a66cap-8, -0x1.4da51p-11, -0x1.313a8ep-10, 0},
    {0, 0x1.bccfec24855b8p-2, 0x1.7fb9bfaed8078p-1, 0x1.d4970f9ce00d9p-1,
     0x1.f4f693b67bd77p-1, 0x1.fdea6e062d0c9p-1, 0x1.ffb5bdf67fe6fp-1, 0x1.fff86cfd3e657p-1,
     0x1.ffff6f9f67e55p-1, 0x1.fffff82cdcf1bp-1, 0x1.ffffffb127525p-1, 0x1.fffffffdbff2ap-1,
     0x1.fffffffff4188p-1, 0x1.ffffffffffd27p-1, 0x1.ffffffffffff8p-1, 0x1p0,
     0x1.20dd750429b6dp0, 0x1.e9d5a8e4c9355p-1, 0x1.2a8dcede36742p-1, 0x1.059f59af7a8f6p-2,
     0x1.499d478bca73ap-4, 0x1.2a875b5ffab97p-6, 0x1.84ba3004a503bp-9, 0x1.6be02102b3361p-12,
     0x1.e9b5e8d00d82p-16, 0x1.d9c73698fd7adp-20, 0x1.4980cb3c793afp-24, 0x1.4979ac8add7dbp-29,
     0x1.d9a880f188ca5p-35, 0x1.e98102ad62277p-41, 0x1.6ba9260a7720dp-47, 0,
     0x1.e34fbf5dd1fe8p-48, -0x1.8dfd9939e386p-2, -0x1.e5267029186f2p-2, -0x1.3eda354ddd6e2p-2,
     -0x1.0bcfca2194974p-3, -0x1.2f3178cd7b192p-5, -0x1.d9c2ea85a91e5p-8, -0x1.02b15777f7f3dp-10,
     -0x1.8de3cd268b5ep-14, -0x1.b11017d23dba8p-18, -0x1.4ea6ccab43bd2p-22, -0x1.7015d37a19acbp-27,
     -0x1.209ad878da583p-32, -0x1.426b36d1ef93cp-38, -0x1.afb5a1058c321p-45, 0,
     -0x1.812746b03b7p-2, -0x1.b588d8dc605b7p-3, 0x1.fe0796bb8987cp-5, 0x1.57b85ad43b39ep-3,
     0x1.d6631e1a28203p-4, 0x1.68d1c45b91913p-5, 0x1.60898536e730dp-7, 0x1.cc1d886887598p-10,
     0x1.9aa489e397798p-13, 0x1.fc0dfadb64d7ap-17, 0x1.b771d9b93b73p-21, 0x1.0b48779dca834p-25,
     0x1.cb2a2e9ebc09ap-31, 0x1.1756e9b2a1b19p-36, 0x1.e29131cb61b6dp-43, 0,
     0x1.c95e42f51368dp-35, 0x1.62338788bbee9p-3, 0x1.0fa230219d201p-3, 0x1.8e90c2ac17ab4p-10,
     -0x1.974c03681ca78p-5, -0x1.09648dd2d3da2p-5, -0x1.5eb1c899f26cdp-7, -0x1.1bff7061936bp-9,
     -0x1.2c7d5f69668a4p-12, -0x1.ac4e1ebbe7b59p-16, -0x1.a26cb9cb11fap-20, -0x1.1b474bd33018cp-24,
     -0x1.0c84ee85d777p-29, -0x1.750f8f38b84aep-35, -0x1.55e8295328c98p-39, 0,
     0x1.ce2f212900d82p-4, 0x1.26cf85ca42075p-5, -0x1.fa21ebbb8b63ep-5, -0x1.a2893b38a91bbp-5,
     -0x1.17d430aaa50dap-9, 0x1.ad8b1490bc4b7p-7, 0x1.d854f7351752cp-8, 0x1.fc0f76bb51448p-10,
     0x1.490a4d368ae9p-12, 0x1.131810d0b5c4p-15, 0x1.3302bb1f3ca89p-19, 0x1.d23fef35d8da5p-24,
     0x1.e7ba4860bf971p-29, 0x1.6263af8bb58d8p-34, 0x1.67fd5e900d25ap-40, 0,
     0x1.314e65d80717ap-25, -0x1.a1bcaab650667p-5, -0x1.31546d3f3505fp-6, 0x1.4d6af412452c6p-6,
     0x1.d857f26ad1bfap-7, -0x1.f00fc5f65b086p-13, -0x1.897719aad7f03p-9, -0x1.4a222b6abcc1p-10,
     -0x1.14543d99b305dp-12, -0x1.16292f439eec6p-15, -0x1.67e673ae21e73p-19, -0x1.3512034d4538p-23,
     -0x1.49ba3cc2eac62p-28, 0x1.3f50bc707b713p-35, 0x1.4b464a8c80e43p-33, 0,
     -0x1.b82edc47798b1p-6, -0x1.5b4abf0285b1ap-9, 0x1.37e53ce012ec5p-6, 0x1.4ccf0e7b53ee3p-8,
     -0x1.954ab3f44510fp-8, -0x1.87188b1f917f5p-9, 0x1.88cdf9743bb17p-12, 0x1.26888f1d2293dp-11,
     0x1.647f656ed61d6p-13, 0x1.c22a5b0507b9bp-16, 0x1.58b4cecda46c3p-19, 0x1.53a63772708ebp-23,
     0x1.bc2d5d8672e75p-28, 0x1.88bf9f08c7945p-33, 0x1.d91ee7805101p-39, 0,
     0x1.14c2a4d6e15dp-18, 0x1.6ee0cf8a21662p-7, 0x1.09789934dd64dp-13, -0x1.83304a2686a79p-8,
     -0x1.2e432ba80ba65p-11, 0x1.9a7f0e42e3dbap-10, 0x1.b325a8aff9133p-12, -0x1.0f9f0aebe211bp-13,
     -0x1.568d4bf25a5c1p-14, -0x1.2479f46b22425p-16, -0x1.1320485ca1ed8p-19, -0x1.4a13f6a0dd3e3p-23,
     -0x1.ab9def4d81073p-26, -0x1.df12812ae9176p-28, -0x1.a8f683828dd34p-28, 0,
     0x1.54c9b4e29e7eep-8, -0x1.03a4cb2dcafcfp-11, -0x1.e81e541863dbap-9, 0x1.410197b38cedp-11,
     0x1.71cf59aea62fep-10, -0x1.09637ba59f0a4p-13, -0x1.381cff77421dcp-12, -0x1.cb8f4fea47dfdp-16,
     0x1.b2d32b49291f9p-16, 0x1.2be622c6c711bp-17, 0x1.66c020aa25032p-20, 0x1.e9957717b55d2p-24,
     0x1.9ff02aa3129efp-28, 0x1.cb7aa6779661fp-33, 0x1.6eaf58b92b6fp-38, 0,
     0x1.7a7085c19f17fp-14, -0x1.ff301b66bd1b8p-10, 0x1.3178754591274p-11, 0x1.d84a42c89ce7p-11,
     -0x1.7558e0f3c48b7p-12, -0x1.dc57dbca80115p-13, 0x1.2b19e47e0836ep-14, 0x1.42ade6a5bfa3bp-15,
     -0x1.f8ce943da2f63p-20, -0x1.acf4639124805p-19, -0x1.b991d09a15714p-22, 0x1.4aee6fbd907ffp-24,
     0x1.74a2e8ee7a7fcp-22, 0x1.19511054fe643p-23, 0x1.016673f0dbf3cp-23, 0,
     -0x1.1673ecbab5b44p-10, 0x1.ca7494634c197p-13, 0x1.0ea2481941a98p-11, -0x1.329c6cba783fdp-12,
     -0x1.08aed5cd973ebp-13, 0x1.ae5d40c9b484dp-14, 0x1.283946be3b6d1p-16, -0x1.0032baa6a736cp-16,
     -0x1.8a3381130b61fp-19, 0x1.b0ae0464878dfp-21, 0x1.56b6a4cafeaa6p-22, 0x1.7b81df5425b2bp-25,
     0x1.c66a6b2da2a8bp-29, 0x1.44e3d50a7d78dp-33, 0x1.5cd7eb096e21ap-41, 0,
     0x1.0bd402f1eb815p-12, 0x1.21b2536d0ce4ep-12, -0x1.47dd038ddd742p-13, -0x1.37f4b59ac4408p-14,
     0x1.6f95ce6b2b6b1p-14, 0x1.d79575b379d93p-21, -0x1.27e3b8257fad8p-16, 0x1.442997089ba7p-19,
     -0x1.82662ac0ec2a6p-20, -0x1.de32201a85d9fp-20, -0x1.4793b16b271ccp-19, -0x1.380308bbdebdbp-20,
     -0x1.6064a7cad33ecp-19, -0x1.06b266e092a31p-20, -0x1.e00f26a3acbb9p-21, 0}};

/// tanh in 32 pieces of width 9/32, likewise.
inline constexpr Coefficients kTanhPieces = {
    {0, 0x1.18a398p-2, 0x1.05086ep-1, 0x1.60260ap-1, 0x1.9e5cb6p-1, 0x1.c5fce8p-1,
     0x1.de1eb6p-1, 0x1.ec6acp-1, 0x1.f4bfd6p-1, 0x1.f98f24p-1, 0x1.fc51f6p-1, 0x1.fde668p-1,
     0x1.fecd6cp-1, 0x1.ff513ap-1, 0x1.ff9c64p-1, 0x1.ffc73cp-1, 0x1.ffdfa8p-1, 0x1.ffed92p-1,
     0x1.fff58p-1, 0x1.fffa04p-1, 0x1.fffc98p-1, 0x1.fffe0ep-1, 0x1.fffee4p-1, 0x1.ffff5ep-1,
     0x1.ffffa4p-1, 0x1.ffffccp-1, 0x1.ffffe2p-1, 0x1.ffffeep-1, 0x1.fffff6p-1, 0x1.fffffap-1,
     0x1.fffffcp-1, 0x1p0, 0x1p0, 0x1.d98b36p-1, 0x1.7aeae8p-1, 0x1.0dcbbp-1,
     0x1.615002p-2, 0x1.b5cdfp-3, 0x1.06129cp-3, 0x1.335622p-4, 0x1.64108ap-5, 0x1.999f4cp-6,
     0x1.d553fap-7, 0x1.0c3e6ap-7, 0x1.3238bap-8, 0x1.5d4f98p-9, 0x1.8e4a98p-10, 0x1.c60708p-11,
     0x1.02bef4p-11, 0x1.26e3aap-12, 0x1.501128p-13, 0x1.7efb34p-14, 0x1.b473a8p-15, 0x1.f157fep-16,
     0x1.1b5fb4p-16, 0x1.42ea66p-17, 0x1.70036ap-18, 0x1.a374b4p-19, 0x1.dddb3cp-20, 0x1.0feddcp-20,
     0x1.361388p-21, 0x1.60e452p-22, 0x1.905f38p-23, 0, 0x1.30b96ap-21, -0x1.038ac4p-2,
     -0x1.825a6ep-2, -0x1.732124p-2, -0x1.1df0eep-2, -0x1.84339p-3, -0x1.e97966p-4, -0x1.279892p-4,
     -0x1.5c33aep-5, -0x1.947c5cp-6, -0x1.d21168p-7, -0x1.0af54p-7, -0x1.31b3e8p-8, -0x1.5c8ddp-9,
     -0x1.8e8174p-10, -0x1.c5e832p-11, -0x1.056dbp-11, -0x1.2a4ed4p-12, -0x1.57fc5ap-13, -0x1.7df958p-14,
     -0x1.e19d2ep-15, -0x1.b0e1cep-16, -0x1.bb4b4p-17, -0x1.afca6p-18, -0x1.716078p-18, -0x1.7c642p-18,
     -0x1.0a2bd2p-20, 0x1.48cd74p-18, 0x1.4efd56p-20, 0x1.53ea24p-19, 0x1.4bff4ap-18, 0,
     -0x1.555eb8p-2, -0x1.e91bdep-3, -0x1.bd281ep-5, 0x1.2d8e7p-4, 0x1.c68f32p-4, 0x1.8c921ap-4,
     0x1.1a5ccp-4, 0x1.6b719p-5, 0x1.bbcdaap-6, 0x1.06d63ep-6, 0x1.3228bp-7, 0x1.61469ap-8,
     0x1.956a9cp-9, 0x1.cfe922p-10, 0x1.08e4bep-10, 0x1.2e497ap-11, 0x1.587898p-12, 0x1.88b0d6p-13,
     0x1.bf3864p-14, 0x1.feaa1ep-15, 0x1.20c87ap-15, 0x1.4e9fdep-16, 0x1.7fb6dep-17, 0x1.b8c5ap-18,
     0x1.ea8c88p-19, 0x1.07526ep-19, 0x1.48aefp-20, 0x1.01215cp-20, 0x1.fb19p-22, 0x1.7e1372p-22,
     0x1.8cdf5p-22, 0, 0x1.60b154p-11, 0x1.2e9506p-3, 0x1.379934p-3, 0x1.20eb5p-4,
     0x1.f7fa2ep-9, -0x1.6f2d46p-6, -0x1.8f0c5cp-6, -0x1.2df742p-6, -0x1.9a865ap-7, -0x1.f11feep-8,
     -0x1.20d0a2p-8, -0x1.7a58fep-9, -0x1.72ba38p-10, -0x1.fdc64ep-11, -0x1.bdfdb8p-12, -0x1.286e66p-12,
     0x1.8cb2a2p-15, 0x1.4c48e6p-15, 0x1.a27b64p-14, -0x1.500bdcp-15, 0x1.a48198p-13, -0x1.5ac8d8p-13,
     -0x1.4409dep-13, -0x1.1564ccp-13, -0x1.0f2f84p-20, 0x1.ab38f2p-14, -0x1.10aa0cp-15, -0x1.f6708cp-13,
     -0x1.36a072p-14, -0x1.e60e9cp-14, -0x1.b3c206p-13, 0, 0x1.0867b6p-3, 0x1.e0cdbp-5,
     -0x1.5c0f18p-5, -0x1.f0e3cep-5, -0x1.06ff0cp-5, -0x1.f4757cp-8, 0x1.609d7cp-9, 0x1.9d5e94p-8,
     0x1.04cb76p-8, 0x1.665502p-9, 0x1.c19f3cp-10, 0x1.0b97bcp-10, 0x1.3ea66p-11, 0x1.69e8e6p-12,
     0x1.ae0e84p-13, 0x1.e3afbp-14, 0x1.3eac66p-14, 0x1.6fa6fap-15, 0x1.e18d54p-16, 0x1.8a2218p-17,
     0x1.22e78ep-16, -0x1.ccfe22p-19, -0x1.43c306p-18, -0x1.45f77p-18, 0x1.9e9328p-21, 0x1.64eaecp-18,
     -0x1.57f082p-20, -0x1.79ba6ap-17, -0x1.cdb918p-19, -0x1.6f0a0ap-18, -0x1.4b1426p-17, 0},
    {}};

/// The first 1216 bits of 2 / pi as an integer, in 32-bit words from the lowest.
inline constexpr std::initializer_list<std::uint32_t> kTwoOverPi = {
    4235946923, 1443049542, 529358088, 1811636145, 2320667370, 1023883767, 3957715323, 1965537991,
    2657085997, 1330003814, 667617719, 1832287951, 1510632735, 4012839307, 3724908559, 536385535,
    3187222587, 2625920907, 2203269620, 965858873, 3026157121, 3919343654, 784024708, 3900847605,
    2972297022, 4263373596, 164729372, 105459434, 1112396512, 3072618042, 3736847713, 4266746795,
    1011060801, 3680671129, 4113882560, 4230436817, 1313084713, 2734261102,};
// clang-format on

}  // namespace sinter::codegen::math
