#include "datasets/decode/colour.h"

#include <lcms2.h>

#include <array>
#include <memory>

#include "datasets/files/input.h"

namespace parsimony {
namespace {

using ColourProfile = std::unique_ptr<void, cmsBool (*)(cmsHPROFILE)>;
using ColourTransform = std::unique_ptr<void, void (*)(cmsHTRANSFORM)>;

// Null if the profile does not suit pixels of that format.
ColourTransform to_srgb(std::string_view profile, cmsUInt32Number format) {
  const ColourProfile from(cmsOpenProfileFromMem(profile.data(), profile.size()), cmsCloseProfile),
      to(cmsCreate_sRGBProfile(), cmsCloseProfile);
  return {from ? cmsCreateTransform(from.get(), format, to.get(), TYPE_RGB_8, INTENT_PERCEPTUAL, 0)
               : nullptr,
          cmsDeleteTransform};
}

// From RGB pixels, of which a grey profile reads the first level. Null if it would change nothing.
ColourTransform needed_transform(std::string_view profile) {
  ColourTransform transform = to_srgb(profile, TYPE_RGB_8);
  const bool is_grey = !transform;
  if (is_grey) transform = to_srgb(profile, TYPE_GRAY_8 | EXTRA_SH(2));
  std::vector<std::uint8_t> probes;
  for (int i = 0; i < 6 * 6 * 6; ++i) {
    for (const int step : {i, i / 6, i / 36}) probes.push_back(51 * ((is_grey ? i : step) % 6));
  }
  std::vector<std::uint8_t> mapped = probes;
  if (transform) cmsDoTransform(transform.get(), probes.data(), mapped.data(), probes.size() / 3);
  if (std::ranges::equal(probes, mapped, [](int a, int b) { return std::abs(a - b) <= 3; }))
    transform.reset();
  return transform;
}

}  // namespace

void convert_to_srgb(Picture& picture, std::string_view profile) {
  if (profile.empty()) return;
  // A camera gives all its files one profile, and a transform takes milliseconds to make.
  thread_local std::string last_profile;
  thread_local ColourTransform transform(nullptr, cmsDeleteTransform);
  if (profile != last_profile) transform = needed_transform(last_profile = profile);
  if (!transform) return;
  std::vector<std::uint8_t>& pixels = picture.pixels;
  const auto is_grey = [&] {
    for (std::size_t i = 0; i < pixels.size(); i += 3) {
      if (pixels[i] != pixels[i + 1] || pixels[i] != pixels[i + 2]) return false;
    }
    return true;
  };
  if (T_CHANNELS(cmsGetTransformInputFormat(transform.get())) == 1 && !is_grey()) return;
  cmsDoTransform(transform.get(), pixels.data(), pixels.data(), pixels.size() / 3);
  picture.was_converted = true;
}

void convert_inks(const std::uint8_t* cmyk, std::string_view profile, Picture& picture) {
  std::vector<std::uint8_t>& rgb = picture.pixels;
  if (const ColourTransform transform = to_srgb(profile, TYPE_CMYK_8_REV)) {
    picture.was_converted = true;
    return cmsDoTransform(transform.get(), cmyk, rgb.data(), rgb.size() / 3);
  }
  for (std::size_t i = 0; i < rgb.size(); ++i)
    rgb[i] = (cmyk[i / 3 * 4 + i % 3] * cmyk[i / 3 * 4 + 3] + 127) / 255;
}

std::string profile_of_codes(int primaries_code, int transfer) {
  constexpr int bt_2020 = 9, display_p3 = 12, pq = 16, hlg = 18;
  if (transfer == pq || transfer == hlg)
    fail("it has the tones of high dynamic range (PQ or HLG); convert it to sRGB");
  if (primaries_code != bt_2020 && primaries_code != display_p3) return "";
  const cmsCIExyYTRIPLE primaries =
      primaries_code == display_p3
          ? cmsCIExyYTRIPLE{{0.68, 0.32, 1}, {0.265, 0.69, 1}, {0.15, 0.06, 1}}
          : cmsCIExyYTRIPLE{{0.708, 0.292, 1}, {0.17, 0.797, 1}, {0.131, 0.046, 1}};
  const cmsCIExyY white{0.3127, 0.329, 1};
  const ColourProfile srgb(cmsCreate_sRGBProfile(), cmsCloseProfile);
  auto* const curve = static_cast<cmsToneCurve*>(cmsReadTag(srgb.get(), cmsSigRedTRCTag));
  const std::array curves{curve, curve, curve};
  const ColourProfile profile(cmsCreateRGBProfile(&white, &primaries, curves.data()),
                              cmsCloseProfile);
  cmsUInt32Number size = 0;
  if (!profile || cmsSaveProfileToMem(profile.get(), nullptr, &size) == 0) return "";
  std::string bytes(size, '\0');
  cmsSaveProfileToMem(profile.get(), bytes.data(), &size);
  return bytes;
}

}  // namespace parsimony
