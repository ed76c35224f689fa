// GroupNorm's second pass along a contiguous group, whose channels follow each other.
#pragma once

#include <dpreduce/group_norm/problem.hpp>
#include <dpreduce/sub_group/team.hpp>

namespace dpreduce::group_norm {

/// Writes a sub-group's share of a group, block after block. The whole sub-group calls each member.
///
/// Blocks ignore the borders between channels, so they stay whole and aligned at any image size.
/// The lanes hold the maps of as many neighbouring channels, and pass them on by shuffles.
template <class Activation, class T>
class RowWriter {
 public:
  using Real = Working<T>;
  using Block = group_norm::Block<T>;

  /// Writing starts at `to`, which is element `first` of its sample.
  RowWriter(const Problem<T>& problem, const Normaliser<Real>& normaliser, T* to, Index first)
      : problem_(problem),
        normaliser_(normaliser),
        to_(to),
        inverse_size_(ceil_div(1u << inverse_bits, unsigned(at_most(positions(), block_step)))) {
    const auto [channel, position] = problem.positions.divide(first);
    channel_ = channel;
    left_ = positions() - position;
    load_window(channel_);
  }

  /// For a block that is in registers. Its place must allow store_striped, and channels must not be
  /// short.
  void write(const Block& block) {
    store_striped(to_, normalised(block));
    advance(block_step);
  }

  /// Reads and writes the next `size` elements.
  void stream(const T* from, Index size) {
    for (const T* const end = from + size; from < end;) {
      const int misaligned = distance_to_store_whole(to_);
      if (misaligned == 0 && can_load_whole(from)) {
        from += run_size() == 1 ? stream_single_positions(from, end - from)
                                : stream_within_channel(from, end - from);
      }
      if (from == end) break;

      const int count = at_most(end - from, misaligned ? misaligned : block_step);
      const bool is_whole = count == block_step && can_load_whole(from);
      Block block = is_whole
                        ? load_striped<block_size>(from)
                        : load_strided<block_size>(from + this_lane(), lanes, lane_share(count));
      block = has_short_channels() ? normalised_in_short_channels(block) : normalised(block);
      if (is_whole) {
        store_striped(to_, block);
      } else {
        store_strided(to_ + this_lane(), lanes, lane_share(count), block);
      }
      from += count;
      advance(count);
    }
  }

 private:
  static constexpr int inverse_bits = 20;

  const Problem<T>& problem_;
  const Normaliser<Real> normaliser_;
  T* to_;
  const int inverse_size_;  // Of a channel, or of a block if that is smaller, in fixed point.
  Index channel_;           // That of the next element.
  Index left_;              // How many elements of that channel are still to come.
  Index window_start_;      // Lane 0 has this channel's map, and the others the next ones'.
  ChannelMap<Real> window_;

  /// A block may have more channels than the window. The size of so short ones is a switch.
  static bool has_short_channels() { return run_size() != 0; }
  Index positions() const { return has_short_channels() ? run_size() : problem_.positions.value; }

  /// Only aligning a block message can shift blocks by less than `lanes`. Knowing this makes the
  /// shuffles constant, and a CPU without AVX-512 does any other shuffle lane by lane.
  static bool blocks_start_channels() {
    return has_short_channels() && lanes % run_size() == 0 && !block_messages();
  }

  /// How many borders between channels lie before element `offset` of the next block.
  int borders_before(int offset) const {
    const int size = at_most(positions(), block_step);
    const int left = blocks_start_channels() ? size : at_most(left_, block_step);
    return (offset + size - left) * inverse_size_ >> inverse_bits;
  }

  void load_window(Index start) {
    window_start_ = start;
    Channel<Real> channel{};
    if (this_lane() < at_most(problem_.channels() - start, lanes)) {
      channel = problem_.parameters.channel(start + this_lane());
    }
    window_ = normaliser_.for_channel(channel);
  }

  /// The lane that has the present channel. The window then also has the next `more`.
  int reach(int more) {
    if (channel_ + more >= window_start_ + lanes) load_window(channel_);
    return channel_ - window_start_;
  }

  ChannelMap<Real> map_in(int lane) const {
    return window_.shuffled([&](Real x) { return from_lane_to_all(this_sub_group(), x, lane); });
  }

  /// For channels that are not short.
  Block normalised(Block block) {
    const bool is_in_one_channel = left_ >= block_step;
    int lane = reach(is_in_one_channel ? 0 : borders_before(block_step - 1));
    ChannelMap<Real> map = map_in(lane);
    Tile<Real, block_size> values;
    if (is_in_one_channel) {
      unrolled<block_size>([&](int k) { values[k] = map(block[k]); });
    } else {
      int border = left_;
      unrolled<block_size>([&](int k) {
        values[k] = map(block[k]);
        // Each channel that starts among these lanes takes over from there on.
        for (; border < (k + 1) * lanes; border += at_most(positions(), block_step)) {
          map = map_in(++lane);
          values[k] = select(this_lane() >= border - k * lanes, map(block[k]), values[k]);
        }
      });
    }
    unrolled<block_size>([&](int k) { block[k] = Activation::apply(values[k]); });
    return block;
  }

  /// Each of a lane's values gets a window of its own.
  Block normalised_in_short_channels(Block block) {
    unrolled<block_size>([&](int k) {
      const int first = borders_before(k * lanes);
      load_window(channel_ + first);
      const int lane = borders_before(k * lanes + this_lane()) - first;
      const auto map = window_.shuffled([&](Real x) { return from_lane(x, lane); });
      block[k] = Activation::apply(map(block[k]));
    });
    return block;
  }

  /// Moves on by no more than a block, or than the rest of the channel.
  void advance(Index count) {
    to_ += count;
    if (count > left_) {
      const int borders = borders_before(count - 1);
      channel_ += borders;
      left_ += borders * positions();
    }
    left_ -= count;
    if (left_ == 0) ++channel_, left_ = positions();
  }

  /// Writes as many whole blocks as the channel has, up to `most` elements. Returns how many.
  Index stream_within_channel(const T* from, Index most) {
    const Index size = std::min(left_, most) / block_step * block_step;
    if (has_short_channels() || size == 0) return 0;
    const ChannelMap<Real> map = map_in(reach(0));
    stream_blocks(from, size, [&](Index) { return map; });
    advance(size);
    return size;
  }

  /// The same where each element is a channel, whose map its lane then loads by itself.
  Index stream_single_positions(const T* from, Index most) {
    const Index size = most / block_step * block_step;
    stream_blocks(from, size,
                  [&](Index at) { return problem_.channel_map(normaliser_, channel_ + at); });
    to_ += size, channel_ += size;
    return size;
  }

  /// The loop is kept this bare, as any other store would stop the CPU from streaming out lines.
  template <class MapAt>
  void stream_blocks(const T* from, Index size, MapAt map_at) const {
#pragma nounroll
    for (Index at = 0; at < size; at += block_step) {
      Block block = load_striped<block_size>(from + at);
      unrolled<block_size>([&](int k) {
        block[k] = Activation::apply(map_at(at + k * lanes + this_lane())(block[k]));
      });
      store_striped(to_ + at, block);
    }
  }
};

}  // namespace dpreduce::group_norm
