FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY pyproject.toml README.md ./
COPY streams streams
COPY service service
# faust-streaming has no wheel for ARM. With no compiler here, its source installs as plain Python.
RUN python -m venv --without-pip /opt/rulestream/venv \
    && python -m pip --python /opt/rulestream/venv/bin/python install --prefer-binary .
COPY docker/rulestream /opt/rulestream/bin/rulestream
RUN chmod 755 /opt/rulestream/bin/rulestream && /opt/rulestream/bin/rulestream --compile-kernels

FROM python:3.11-slim-bookworm
COPY --from=build /opt/rulestream /opt/rulestream
ENV PATH=/opt/rulestream/bin:$PATH \
    RULESTREAM_DATA_DIR=/data \
    RULESTREAM_HOST=0.0.0.0
WORKDIR /data
RUN chown 10001:10001 /data
USER 10001:10001
EXPOSE 8080 9464
ENTRYPOINT ["rulestream"]
CMD ["worker"]
