"""Prometheus, Alertmanager, the summary, web pages, the report and Grafana. All of them only read."""
