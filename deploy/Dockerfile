# From the repository's root:  docker build -f deploy/Dockerfile -t scorewatch:0.1.0 .
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY agent agent
RUN python -m venv /opt/scorewatch \
 && /opt/scorewatch/bin/pip install --no-cache-dir --constraint constraints.txt ".[avro,msk,protobuf,sql]"

FROM python:3.13-slim
RUN useradd --uid 10550 --user-group --home-dir /var/lib/scorewatch --create-home scorewatch
COPY --from=build /opt/scorewatch /opt/scorewatch
ENV PATH=/opt/scorewatch/bin:$PATH
# A number, so that Kubernetes can tell that it is not root.
USER 10550:10550
WORKDIR /var/lib/scorewatch
EXPOSE 10550
ENTRYPOINT ["scorewatch"]
CMD ["run", "-c", "/etc/scorewatch/scorewatch.yaml"]
