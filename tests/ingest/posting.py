import json

import httpx

from tests.faults.live import monitor

TOKEN = "open-sesame"


def config(predictions=None, outcomes=None, **ingest):
    watched = monitor({"http": True} | (predictions or {}), outcomes or {"http": True})
    return {"ingest": {"token": {"file": "token"}} | ingest, "monitors": {"model": watched}}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def post(agent, stream, content, headers=None, monitor="model"):
    headers = {"Authorization": f"Bearer {TOKEN}"} | (headers or {})
    url = f"{agent.url}/api/v1/monitors/{monitor}/{stream}"
    return httpx.post(url, content=content, headers=headers, verify=False, timeout=30)
