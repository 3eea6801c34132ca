// A record is its length and its bytes, each with a masked CRC-32C. The bytes are a protocol
// buffer:
//
//   Event {1: wall time, 2: step, 3: file version, 5: Summary {1: Value {1: tag, 2: number}...},
//          7: SessionLog {1: status}}
#include "workflows/runs/tensorboard.h"

#include <bit>
#include <chrono>
#include <cstring>

namespace parsimony {
namespace {

template <class T>
std::string raw_bytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string masked_crc(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc % 2 == 1 ? 0x82F63B78 : 0);
  }
  return raw_bytes(std::rotr(~crc, 15) + 0xA282EAD8);
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

enum WireType { whole_number = 0, eight_bytes = 1, counted_bytes = 2, four_bytes = 5 };

std::string proto_field(int number, WireType type, const std::string& bytes) {
  return varint(number << 3 | type) + (type == counted_bytes ? varint(bytes.size()) : "") + bytes;
}

std::string timed_record(const std::string& fields) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const std::string event = proto_field(1, eight_bytes, raw_bytes(now.count())) + fields,
                    length = raw_bytes<std::uint64_t>(event.size());
  return length + masked_crc(length) + event + masked_crc(event);
}

}  // namespace

std::string first_event() { return timed_record(proto_field(3, counted_bytes, "brain.Event:2")); }

std::string event_of(const Json& line) {
  std::string values;
  const auto add = [&](const std::string& tag, const Json& value) {
    if (!value.is_number() || tag == "step") return;
    values += proto_field(1, counted_bytes,
                          proto_field(1, counted_bytes, tag) +
                              proto_field(2, four_bytes, raw_bytes(value.get<float>())));
  };
  for (const auto& entry : line.items()) add(entry.key(), entry.value());
  const Json layers = line.value("layers", Json::object());
  for (const auto& layer : layers.items()) {
    for (const auto& entry : layer.value().items())
      add(entry.key() + "/" + layer.key(), entry.value());
  }
  const Json regularizers = line.value("regularizers", Json::object());
  for (const auto& [name, terms] : regularizers.items()) {
    for (const auto& term : terms.items()) add(name + "/" + term.key(), term.value());
  }
  return timed_record(proto_field(2, whole_number, varint(line.at("step"))) +
                      proto_field(5, counted_bytes, values));
}

// Twice, since one of TensorBoard's readers takes the first for the start of the run.
std::string restart_events(std::int64_t step) {
  constexpr int start = 1;
  const std::string event =
      timed_record(proto_field(2, whole_number, varint(step)) +
                   proto_field(7, counted_bytes, proto_field(1, whole_number, varint(start))));
  return event + event;
}

std::size_t size_of_whole_events(std::string_view file) {
  constexpr std::size_t framing = 16;
  std::size_t at = 0;
  for (std::uint64_t length = 0; file.size() - at >= framing; at += framing + length) {
    std::memcpy(&length, &file[at], sizeof length);
    if (length > file.size() - at - framing ||
        file.substr(at + sizeof length, 4) != masked_crc(raw_bytes(length)))
      break;
  }
  return at;
}

}  // namespace parsimony
