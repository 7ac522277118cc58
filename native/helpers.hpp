// Threads that outlive one call of a kernel by a moment, in case another call follows.
//
// An iteration calls a kernel hundreds of times, and starting a thread for each would cost as much
// as the work. There is no lasting pool: a helper that is not wanted again soon ends by itself.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <thread>
#include <vector>
#if !defined(_WIN32)
#include <unistd.h>
#endif

class Helper {
   public:
    using Work = std::function<void(int)>;

    // Has work(number) done on another thread. Throws std::system_error if none can be started.
    static std::shared_ptr<Helper> start(const Work& work, int number) {
        static thread_local std::vector<std::shared_ptr<Helper>> known;
        if (known.size() <= size_t(number)) known.resize(number + 1);
        std::shared_ptr<Helper>& helper = known[number];
        if (helper && helper->take(work)) return helper;
        auto fresh = std::make_shared<Helper>();
        fresh->work = &work;
        std::thread([fresh, number] { fresh->serve(number); }).detach();
        return helper = fresh;
    }

    // Returns when that work is done.
    void wait() {
        const auto began = Clock::now();
        while (state == State::Busy)
            if (Clock::now() - began < LINGER)
                std::this_thread::yield();
            else
                std::this_thread::sleep_for(NAP);
        is_awaited = false;
    }

   private:
    using Clock = std::chrono::steady_clock;
    enum class State { Busy, Idle, Gone };
    static constexpr std::chrono::microseconds LINGER{500}, NAP{50};

    std::atomic<State> state{State::Busy};
    const Work* work = nullptr;
    bool is_awaited = true;  // a signal's handler may call a kernel while one is running
    const long process = this_process();  // a forked child has this record, but not the thread

    static long this_process() {
#if defined(_WIN32)
        return 0;
#else
        return getpid();
#endif
    }

    bool take(const Work& next) {
        if (is_awaited || process != this_process()) return false;
        work = &next;
        State idle = State::Idle;
        return is_awaited = state.compare_exchange_strong(idle, State::Busy);
    }

    void serve(int number) {
        for (;;) {
            (*work)(number);
            state = State::Idle;
            const auto began = Clock::now();
            while (state == State::Idle && Clock::now() - began < LINGER) std::this_thread::yield();
            State idle = State::Idle;
            if (state.compare_exchange_strong(idle, State::Gone)) return;
        }
    }
};
