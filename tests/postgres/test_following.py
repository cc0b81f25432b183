import threading


def test_following_a_log_waits_for_a_worker_to_take_the_run(cluster):
    run, asked = cluster.detach(), threading.Semaphore(0)
    store, texts = cluster.runner.store, []
    read = store.logs
    store.logs = lambda *args: asked.release() or read(*args)
    entries = cluster.runner.logs(run, follow=True)
    follower = threading.Thread(target=texts.extend, args=((entry.text for entry in entries),), daemon=True)
    follower.start()
    assert asked.acquire(timeout=60) and asked.acquire(timeout=60)

    cluster.open_gate()
    worker = cluster.worker()
    follower.join(60)
    assert (follower.is_alive(), texts) == (False, [f"holding in {worker.pid}\n"])
