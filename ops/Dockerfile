# From the repository's root: docker build -f ops/Dockerfile -t streamer .
FROM python:3.11-slim AS build
WORKDIR /source
COPY README.md constraints.txt pyproject.toml ./
COPY migrations migrations
COPY streamer streamer
RUN python -m venv /opt/streamer \
    && /opt/streamer/bin/pip install --no-cache-dir --constraint constraints.txt ".[avro,confluent,dask,protobuf]"

FROM python:3.11-slim
COPY --from=build /opt/streamer /opt/streamer
RUN useradd --create-home --uid 10001 streamer
USER streamer
WORKDIR /home/streamer
ENV PATH=/opt/streamer/bin:$PATH PYTHONUNBUFFERED=1
ENTRYPOINT ["streamer"]
CMD ["--help"]
