#include "nn/distributed/agreement.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <tuple>
#include <vector>

#include "nn/distributed/world.hpp"

namespace weft::distributed {
namespace {

constinit std::atomic<int64_t> averagings_made{0};
constinit std::atomic<int64_t> latest_batches{0};
constinit std::atomic<int64_t> latest_sampler_size{0};
constinit std::atomic<bool> is_latest_in_pass{false};
constinit std::atomic<int64_t> latest_updates{0};

// Ordered calls run one at a time, so this needs no lock.
struct Record {
  int64_t transfers = 0;
  int64_t errors_at_last_transfer = 0;
  int64_t attempts_at_last_averaging = 0;
  // The calls that were recorded before the next error belong to a step that has been given up, for this reason.
  std::optional<int64_t> errors_when_given_up;
  std::string reason;
};

// Never destroyed, since calls run during exit.
Record& record() {
  static auto* const instance = new Record();
  return *instance;
}

int64_t hash_of(const std::string& text) { return static_cast<int64_t>(std::hash<std::string>()(text)); }

// An Intent as a fixed-size message. Long texts are truncated, and the counts are relative to the last agreement.
struct Note {
  explicit Note(const Intent& intent)
      : name_hash(hash_of(intent.name)),
        hash(hash_of(intent.name + intent.details)),
        purpose(intent.purpose),
        errors(intent.position.progress.errors - record().errors_at_last_transfer),
        attempts(intent.position.progress.attempts - record().attempts_at_last_averaging),
        batches(intent.position.batches),
        sampler_size(intent.position.sampler_size),
        is_in_pass(intent.position.is_in_pass),
        updates(intent.purpose == Purpose::averaging ? intent.position.updates_by_hand : 0) {
    (intent.name + intent.details).copy(call.data(), call.size() - 1);
    intent.error.copy(error.data(), error.size() - 1);
  }

  bool has_error() const { return error[0] != '\0'; }

  std::array<char, 512> call{};
  std::array<char, 512> error{};
  int64_t name_hash;
  int64_t hash;
  Purpose purpose;
  int64_t errors;
  int64_t attempts;
  int64_t batches;
  int64_t sampler_size;
  bool is_in_pass;
  int64_t updates;
};

// The fast path: one small all-reduce. max(hash) equals ~max(~hash), which is min(hash), only if all hashes are equal.
bool are_plainly_agreed(const Note& own) {
  const int64_t hash = own.hash ^ (own.purpose == Purpose::averaging ? own.batches ^ (own.updates << 32) : 0);
  std::array<int64_t, 3> largest{hash, ~hash, own.has_error() || own.errors > 0 ? 1 : 0};
  MPI_Allreduce(MPI_IN_PLACE, largest.data(), largest.size(), MPI_INT64_T, MPI_MAX, world().ranks);
  return largest[0] == ~largest[1] && largest[2] == 0;
}

bool are_at_same_call(const std::vector<Note>& notes) {
  // A rank with an error knows only its call's name.
  const bool has_error = std::ranges::any_of(notes, &Note::has_error);
  return std::ranges::adjacent_find(notes, std::not_equal_to(), has_error ? &Note::name_hash : &Note::hash) ==
         notes.end();
}

using Lead = std::tuple<int64_t, int64_t, int64_t>;

// Whether the batch counts show that a rank has skipped a step. Unequal counts alone are normal. They matter only if
// the rank with the most batches has had an error or, at an averaging, has more batches with no backward pass than
// others.
bool do_batches_count(const std::vector<Note>& notes) {
  if (std::ranges::adjacent_find(notes, std::not_equal_to(), &Note::sampler_size) != notes.end()) return false;
  if (std::ranges::min(notes, {}, &Note::batches).batches == 0) return false;
  const auto unused = [](const Note& note) { return note.batches - note.attempts; };
  const int64_t most = std::ranges::max(notes, {}, &Note::batches).batches;
  const int64_t fewest_unused = std::max<int64_t>(unused(std::ranges::min(notes, {}, unused)), 0);
  return std::ranges::any_of(notes, [&](const Note& note) {
    return note.batches == most &&
           (note.errors > 0 || (note.purpose == Purpose::averaging && note.is_in_pass && unused(note) > fewest_unused));
  });
}

// The same test on the counts of backward passes, for a loop with no distributed::Sampler.
bool do_attempts_count(const std::vector<Note>& notes) {
  const int64_t most = std::ranges::max(notes, {}, &Note::attempts).attempts;
  return std::ranges::any_of(notes, [&](const Note& note) {
    return note.purpose == Purpose::averaging && note.batches == 0 && note.errors > 0 && note.attempts == most;
  });
}

// A rank with a greater lead has skipped more of the program.
std::vector<Lead> leads_of(const std::vector<Note>& notes) {
  const bool is_same_call = are_at_same_call(notes);
  const bool by_batches = do_batches_count(notes);
  const bool by_attempts = do_attempts_count(notes);
  std::vector<Lead> leads;
  for (const Note& note : notes) {
    if (is_same_call) {
      leads.emplace_back(by_batches ? note.batches : 0, by_attempts ? note.attempts : 0, 0);
    } else {
      const int64_t by_purpose =
          static_cast<int>(note.purpose == Purpose::recovery) - static_cast<int>(note.purpose == Purpose::vote);
      leads.emplace_back(by_purpose, note.batches, note.errors);
    }
  }
  return leads;
}

std::string difference_between(const std::vector<Note>& notes, size_t first, size_t second) {
  return str("rank ", first, " is at ", notes[first].call.data(), ", but rank ", second, " is at ",
             notes[second].call.data());
}

// Once no rank is ahead: throws if a rank has an error or is at another call, and ends the job if the replicas differ.
void check_notes(const std::vector<Note>& notes) {
  for (size_t rank = 0; rank < notes.size(); ++rank)
    WEFT_CHECK(!notes[rank].has_error(), "rank ", rank, " has an error: ", notes[rank].error.data());
  for (size_t rank = 1; rank < notes.size(); ++rank)
    WEFT_CHECK(notes[rank].hash == notes[0].hash, difference_between(notes, 0, rank));
  const auto [fewest, most] = std::ranges::minmax(notes, {}, &Note::updates);
  if (fewest.updates != most.updates) {
    end_job(str("since gradients were last averaged, one rank has written ", most.updates, " parameters and another ",
                fewest.updates, ", so the replicas differ; update them with an optimizer, or under an AtomicStep"));
  }
}

// Returns false if this rank is ahead, and must wait for the others.
bool try_to_agree(const Intent& intent) {
  const Note own(intent);
  if (are_plainly_agreed(own)) return true;
  std::vector<Note> notes(world().size, own);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, notes.data(), sizeof own, MPI_BYTE, world().ranks);
  const std::vector<Lead> leads = leads_of(notes);
  const auto [last, first] = std::ranges::minmax_element(leads);
  if (*last == *first) {
    check_notes(notes);
    return true;
  }
  if (leads[world().rank] == *first) {
    // This rank's error came between backward and the update, so it did not stand for a skipped backward pass.
    const auto is_voting = [](const Note& note) { return note.purpose == Purpose::vote; };
    if (own.errors > 0 && std::ranges::any_of(notes, is_voting)) ++record().attempts_at_last_averaging;
    return false;
  }

  const auto leader = static_cast<size_t>(first - leads.begin());
  record().errors_when_given_up = intent.position.progress.errors;
  record().reason = str("rank ", leader, " has given up this step",
                        are_at_same_call(notes) ? "" : ": " + difference_between(notes, world().rank, leader));
  fail(record().reason);
}

}  // namespace

Position Position::now() {
  return {.progress = weft::detail::progress(),
          .batches = latest_batches,
          .sampler_size = latest_sampler_size,
          .is_in_pass = is_latest_in_pass,
          .updates_by_hand = latest_updates};
}

void count_delivered_batch(BatchCount& count, int64_t sampler_size, bool is_end) {
  if (count.averagings != averagings()) count = {.averagings = averagings()};
  latest_batches = ++count.batches;
  latest_sampler_size = sampler_size;
  is_latest_in_pass = !is_end;
}

void note_updates_by_hand(int64_t count) { latest_updates = count; }

int64_t averagings() { return averagings_made; }

int64_t agree_on(const Intent& intent) {
  const std::thread::id caller = world().sole_caller;
  WEFT_CHECK(caller == std::thread::id() || caller == std::this_thread::get_id(), kNeedsSerializedThreads);
  Record& past = record();
  WEFT_CHECK(past.errors_when_given_up != intent.position.progress.errors || intent.purpose == Purpose::recovery,
             past.reason);
  while (!try_to_agree(intent)) {
  }
  past.errors_when_given_up.reset();
  past.errors_at_last_transfer = intent.position.progress.errors;
  if (intent.purpose == Purpose::averaging || intent.purpose == Purpose::recovery) {
    past.attempts_at_last_averaging = intent.position.progress.attempts;
    latest_batches = 0;
    ++averagings_made;
  }
  return ++past.transfers;
}

}  // namespace weft::distributed
