"""A web backend for gunicorn: /decide?KEY and /reward?KEY, on the store in $STORE."""

import os

from gapweight.client import CountEstimator, DuplicateReward, Learner

learner = Learner(CountEstimator(["a", "b", "c"]), seed=0, store=os.environ["STORE"])
learner.discard(learner.decide())  # So that the master has a connection when it forks.


def app(request, respond):
    key, status, body = request["QUERY_STRING"], "200 OK", ""
    if request["PATH_INFO"] == "/decide":
        body = learner.decide(key=key).choice.id
    elif request["PATH_INFO"] == "/reward":
        try:
            learner.update(key, 1)
        except DuplicateReward:
            status = "409 Conflict"
    respond(status, [("Worker", str(os.getpid()))])
    return [body.encode()]
