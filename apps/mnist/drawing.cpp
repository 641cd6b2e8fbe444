#include "mnist/drawing.h"

#include <ATen/ops/_upsample_bilinear2d_aa.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/max_pool2d.h>

#include <algorithm>
#include <cmath>

namespace fracopt::app {
namespace {

constexpr double kInkShare = 20.0 / 28;
/// Pictures are first brought to this size, at which a thin pen's line still shows.
constexpr double kWorkingSide = 512;
/// Fainter than this share of the strongest ink is paper, shadow or compression noise.
constexpr double kFaintest = 0.3;

double border_of(const at::Tensor& image) {
  return at::cat({image[0], image[-1], image.select(1, 0), image.select(1, -1)})
      .median()
      .item<double>();
}

at::Tensor scaled_to(const at::Tensor& image, double side) {
  const double scale = side / static_cast<double>(std::max(image.size(0), image.size(1)));
  const auto length = [&](int64_t dim) {
    return std::max<int64_t>(1, std::llround(scale * static_cast<double>(image.size(dim))));
  };
  return at::_upsample_bilinear2d_aa(image.unsqueeze(0).unsqueeze(0), {length(0), length(1)},
                                     false)[0][0];
}

at::Tensor widened(const at::Tensor& image, int64_t reach) {
  const auto along = [&](const at::Tensor& each) {
    return at::max_pool2d(each.unsqueeze(0), {1, 2 * reach + 1}, {1, 1}, {0, reach})[0].t();
  };
  return along(along(image));
}

/// The ink alone, from 0 to 1, without the margin around it.
at::Tensor cut_out(at::Tensor ink) {
  if (std::max(ink.size(0), ink.size(1)) > kWorkingSide) ink = scaled_to(ink, kWorkingSide);
  // What is wider than any stroke is uneven light on the paper.
  const int64_t reach = std::max(ink.size(0), ink.size(1)) / 5;
  ink = ink.sub(widened(widened(ink.neg(), reach).neg(), reach));
  TORCH_CHECK(ink.max().item<double>() > 16, "it is blank");
  ink = ink.div(ink.max());
  ink.masked_fill_(ink.lt(kFaintest), 0);
  for (const int64_t dim : {0, 1}) {
    const at::Tensor inked = ink.amax(1 - dim).nonzero();
    ink = ink.slice(dim, inked.min().item<int64_t>(), inked.max().item<int64_t>() + 1);
  }
  return ink;
}

/// Brings a thin pen's strokes to MNIST's width, about an eighth of the digit's size.
at::Tensor thickened(const at::Tensor& ink) {
  const auto outline = [&](int64_t dim) {
    return at::constant_pad_nd(ink, {1, 1, 1, 1}).diff(1, dim).abs();
  };
  const double perimeter = outline(0).sum().add(outline(1).sum()).item<double>() * 0.8;
  const double width = 2 * ink.sum().item<double>() / perimeter;
  const auto reach = static_cast<int64_t>(
      (static_cast<double>(std::max(ink.size(0), ink.size(1))) / 8 - width) / 2);
  return reach > 0 ? widened(at::constant_pad_nd(ink, {reach, reach, reach, reach}), reach) : ink;
}

}  // namespace

at::Tensor like_mnist(const at::Tensor& picture, at::IntArrayRef size) {
  at::Tensor ink = picture[0].to(at::kFloat);
  if (border_of(picture[1]) < 128) {
    ink = picture[1].to(at::kFloat);  // whatever is drawn on a clear ground
  } else if (const double paper = border_of(ink);
             paper - ink.min().item<double>() > ink.max().item<double>() - paper) {
    ink = ink.neg_().add_(255);
  }
  if (ink.sizes() == size && border_of(ink) < 8) {
    TORCH_CHECK(ink.max().item<double>() > 16, "it is blank");
    return ink.to(at::kByte).contiguous();
  }

  ink = scaled_to(thickened(cut_out(ink)),
                  kInkShare * static_cast<double>(std::min(size[0], size[1])));
  const auto margin = [&](int64_t dim) {
    const at::Tensor mass = ink.sum(1 - dim);
    const double centre =
        mass.dot(at::arange(ink.size(dim), at::kFloat)).div(mass.sum()).item<double>();
    return std::clamp<int64_t>(std::llround(static_cast<double>(size[dim]) / 2 - centre), 0,
                               size[dim] - ink.size(dim));
  };
  const int64_t top = margin(0), left = margin(1);
  ink = at::constant_pad_nd(ink,
                            {left, size[1] - ink.size(1) - left, top, size[0] - ink.size(0) - top});
  return ink.mul(255).div(ink.max()).round().to(at::kByte).contiguous();
}

}  // namespace fracopt::app
