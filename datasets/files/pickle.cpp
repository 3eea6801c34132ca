#include "datasets/files/pickle.h"

#include <unordered_map>

#include "datasets/files/input.h"

namespace parsimony {
namespace {

using Kind = Pickle::Value::Kind;

constexpr std::size_t max_opcodes = 2'000'000;  // CIFAR-100's training set takes about 210,000

// Named as in Python's pickletools.
enum class Opcode : std::uint8_t {
  mark = '(',
  stop = '.',
  none = 'N',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  binstring = 'T',
  short_binstring = 'U',
  binunicode = 'X',
  binbytes = 'B',
  short_binbytes = 'C',
  empty_list = ']',
  empty_tuple = ')',
  empty_dict = '}',
  tuple = 't',
  append = 'a',
  appends = 'e',
  setitem = 's',
  setitems = 'u',
  global = 'c',
  reduce = 'R',
  build = 'b',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  proto = 0x80,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  short_binunicode = 0x8c,
  binbytes8 = 0x8e,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
  bytearray8 = 0x96,
};

// Python 3 writes bytes under protocol 2 as a string whose code points are the bytes.
std::string latin1_from_utf8(std::string_view text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto lead = static_cast<unsigned char>(text[i]);
    bytes.push_back(static_cast<char>(
        lead >= 0x80 && i + 1 < text.size() ? lead << 6 | (text[++i] & 0x3F) : lead));
  }
  return bytes;
}

}  // namespace

class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::string_view bytes)
      : pickle_(pickle), in_(bytes), decodable_(bytes.size()) {}

  const Value* run() {
    if (!in_.rest().starts_with('\x80')) fail("is not a pickle of protocol 2 or later");
    for (std::size_t count = 0; count < max_opcodes; ++count) {
      const auto opcode = in_.little_endian<Opcode>();
      if (opcode == Opcode::stop) return pop();
      execute(opcode);
    }
    fail("has more than the limit of {} pickle instructions", max_opcodes);
  }

 private:
  void execute(Opcode opcode) {
    switch (opcode) {
      case Opcode::proto:
        in_.take(1);
        return;
      case Opcode::frame:
        in_.take(8);
        return;
      case Opcode::mark:
        return marks_.push_back(stack_.size());
      case Opcode::none:
        return push({});
      case Opcode::newfalse:
        return push({Kind::integer, 0});
      case Opcode::newtrue:
        return push({Kind::integer, 1});
      case Opcode::binint:
        return push({Kind::integer, in_.little_endian<std::int32_t>()});
      case Opcode::binint1:
        return push({Kind::integer, in_.little_endian<std::uint8_t>()});
      case Opcode::binint2:
        return push({Kind::integer, in_.little_endian<std::uint16_t>()});
      case Opcode::short_binstring:
      case Opcode::short_binbytes:
      case Opcode::short_binunicode:
        return push_text<std::uint8_t>();
      case Opcode::binstring:
      case Opcode::binbytes:
      case Opcode::binunicode:
        return push_text<std::uint32_t>();
      case Opcode::binbytes8:
      case Opcode::bytearray8:
        return push_text<std::uint64_t>();
      case Opcode::empty_list:
      case Opcode::empty_tuple:
        return push({Kind::list});
      case Opcode::empty_dict:
        return push({Kind::dict});
      case Opcode::tuple:
        return push({.kind = Kind::list, .items = pop_to_mark()});
      case Opcode::tuple1:
        return push({.kind = Kind::list, .items = pop_last(1)});
      case Opcode::tuple2:
        return push({.kind = Kind::list, .items = pop_last(2)});
      case Opcode::tuple3:
        return push({.kind = Kind::list, .items = pop_last(3)});
      case Opcode::append:
      case Opcode::build:
        return extend(pop_last(1));
      case Opcode::setitem:
        return extend(pop_last(2));
      case Opcode::appends:
      case Opcode::setitems:
        return extend(pop_to_mark());
      case Opcode::global:
        line();
        return push({.kind = Kind::global, .text = line()});
      case Opcode::stack_global:
        return push({.kind = Kind::global, .text = pop_last(2)[1]->text});
      case Opcode::reduce:
        return record_call();
      case Opcode::binput:
        return remember(in_.little_endian<std::uint8_t>());
      case Opcode::long_binput:
        return remember(in_.little_endian<std::uint32_t>());
      case Opcode::memoize:
        return remember(memo_.size());
      case Opcode::binget:
        return recall(in_.little_endian<std::uint8_t>());
      case Opcode::long_binget:
        return recall(in_.little_endian<std::uint32_t>());
      default:
        fail("has pickle instruction {:#04x}, which plain data does not need",
             static_cast<int>(opcode));
    }
  }

  void push(Value value) { stack_.push_back(&pickle_.values_.emplace_back(std::move(value))); }

  template <class Length>
  void push_text() {
    push({.kind = Kind::text, .text = in_.take(in_.little_endian<Length>())});
  }

  std::string_view line() {
    const std::string_view text = in_.take(std::min(in_.rest().find('\n'), in_.rest().size()));
    in_.take(1);
    return text;
  }

  std::vector<Value*> pop_last(std::size_t count) {
    if (count > stack_.size()) fail("is a damaged pickle: its stack runs out");
    std::vector<Value*> values(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return values;
  }
  Value* pop() { return pop_last(1)[0]; }
  Value* top() { return stack_.emplace_back(pop()); }

  std::vector<Value*> pop_to_mark() {
    if (marks_.empty()) fail("is a damaged pickle: a mark is missing");
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return pop_last(stack_.size() - mark);
  }

  void extend(const std::vector<Value*>& values) {
    std::vector<Value*>& items = top()->items;
    items.insert(items.end(), values.begin(), values.end());
  }

  void record_call() {
    Value call{.kind = Kind::call, .items = pop_last(2)};
    if (call.item(0).text != "encode") return push(std::move(call));
    const std::string_view text = call.item(1).item(0).text;
    if (text.size() > decodable_) fail("is a damaged pickle: it decodes more bytes than it holds");
    decodable_ -= text.size();
    push({.kind = Kind::text, .text = pickle_.decoded_.emplace_back(latin1_from_utf8(text))});
  }

  void remember(std::size_t slot) { memo_[slot] = top(); }
  void recall(std::size_t slot) {
    if (!memo_.contains(slot))
      fail("is a damaged pickle: it refers to a value that it never stored");
    stack_.push_back(memo_[slot]);
  }

  Pickle& pickle_;
  Cursor in_;
  std::size_t decodable_;
  std::vector<Value*> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::size_t, Value*> memo_;
};

Pickle::Pickle(std::string_view bytes) : root_(Machine(*this, bytes).run()) {}

const Pickle::Value& Pickle::Value::item(std::size_t i) const {
  if (i >= items.size()) fail("does not hold the arrays and lists of a data set");
  return *items[i];
}

const Pickle::Value& Pickle::Value::entry(std::string_view key) const {
  for (std::size_t i = 0; kind == Kind::dict && i + 1 < items.size(); i += 2) {
    if (items[i]->text == key) return *items[i + 1];
  }
  fail("has no entry '{}'", key);
}

Pickle::Array Pickle::array(const Value& value) {
  const std::string_view maker = value.item(0).text;
  const bool from_buffer = maker == "_frombuffer";  // protocol 5: (bytes, dtype, shape, order)
  if (!from_buffer && maker != "_reconstruct")
    fail("holds a call to '{:.40}' where a NumPy array should be", maker);
  const Value& parts =
      value.item(from_buffer ? 1 : 2);  // before 5: (1, shape, dtype, Fortran, bytes)
  const Value& dtype = parts.item(from_buffer ? 1 : 2);
  const std::string_view type = dtype.item(1).item(0).text;
  const bool plain_order =
      parts.item(3).integer == 0 && parts.item(3).text != "F" && dtype.item(2).item(1).text != ">";
  if (!plain_order || (type != "u1" && type != "i4" && type != "i8"))
    fail("holds an array of '{:.8}'; it should be uint8, int32 or int64, in C order", type);

  Array result{{}, type[1] - '0', parts.item(from_buffer ? 0 : 4).text};
  double bytes = result.item_bytes;
  for (const Value* size : parts.item(from_buffer ? 2 : 1).items)
    bytes *= result.shape.emplace_back(size->integer);
  if (bytes != static_cast<double>(result.bytes.size()))
    fail("holds an array whose shape claims {:.0f} bytes and that has {}", bytes,
         result.bytes.size());
  return result;
}

std::vector<std::int64_t> Pickle::integers(const Value& value) {
  std::vector<std::int64_t> result;
  if (value.kind == Kind::call) {
    const Array numbers = array(value);
    if (numbers.bytes.size() / numbers.item_bytes > max_opcodes)
      fail("holds more than the limit of {} labels", max_opcodes);
    for (Cursor in(numbers.bytes); !in.rest().empty();) {
      std::memcpy(&result.emplace_back(), in.take(numbers.item_bytes).data(), numbers.item_bytes);
    }
    return result;
  }
  for (const Value* item : value.items) {
    if (item->kind != Kind::integer) fail("holds a label that is not an integer");
    result.push_back(item->integer);
  }
  return result;
}

}  // namespace parsimony
