"""Airflow's REST API, as an operator's script would use it."""

import requests

from tests.projects import wait_for


def answers(url):
    try:
        return requests.get(url, timeout=5).ok
    except requests.RequestException:
        return False


class Airflow:
    def __init__(self, address, password):
        self.address = address
        wait_for(lambda: answers(f"{address}/api/v2/version"), 180, 1)
        login = requests.post(
            f"{address}/auth/token", json={"username": "admin", "password": password}, timeout=60
        )
        self.headers = {"Authorization": f"Bearer {login.json()['access_token']}"}

    def call(self, method, path, **body):
        reply = requests.request(
            method,
            f"{self.address}/api/v2/{path}",
            json=body or None,
            headers=self.headers,
            timeout=60,
        )
        assert reply.ok, reply.text
        return reply.json()

    def unpause(self, *dags):
        wait_for(
            lambda: set(dags) <= {dag["dag_id"] for dag in self.call("GET", "dags")["dags"]}, 180, 1
        )
        for dag in dags:
            self.call("PATCH", f"dags/{dag}", is_paused=False)

    def trigger(self, dag, logical_date=None, **conf):
        return self.call("POST", f"dags/{dag}/dagRuns", logical_date=logical_date, conf=conf)[
            "dag_run_id"
        ]

    def runs(self, dag):
        return self.call("GET", f"dags/{dag}/dagRuns?order_by=id")["dag_runs"]

    def finished(self, dag, count, seconds=400):
        """The DAG's runs, once `count` of them have ended."""
        ended = lambda runs: (
            sum(run["state"] in ("success", "failed") for run in runs) >= count and runs
        )
        return wait_for(lambda: ended(self.runs(dag)), seconds, 2)

    def tasks(self, dag, run):
        found = self.call("GET", f"dags/{dag}/dagRuns/{run}/taskInstances")["task_instances"]
        return {task["task_id"]: task for task in found}

    def result(self, dag, run, task):
        return self.call(
            "GET", f"dags/{dag}/dagRuns/{run}/taskInstances/{task}/xcomEntries/return_value"
        )["value"]
