import threading

from numba.core.compiler_lock import global_compiler_lock

from gapweight.solvers.compiler_turns import giving_way


def test_a_warm_up_starts_on_no_kernel_until_a_call_has_all_of_its_own(monkeypatch):
    monkeypatch.setattr("gapweight.solvers.compiler_turns._QUIET", 1)
    order, asking = [], threading.Event()

    def warm_up():
        with giving_way():
            asking.set()
            with global_compiler_lock, global_compiler_lock:  # A kernel, and one that it calls.
                order.append("warm-up")

    thread = threading.Thread(target=warm_up)
    with global_compiler_lock:
        thread.start()
        asking.wait()
    for _ in range(3):
        thread.join(0.04)  # The compiler is free, between two of the call's kernels.
        with global_compiler_lock:
            order.append("call")
    thread.join(60)
    assert order == ["call", "call", "call", "warm-up"]
