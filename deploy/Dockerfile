# From the top of the checkout: docker build --file deploy/Dockerfile --tag sleepbounds .
# Any Debian 12 will do whose `python` is 3.11 or later and can make a virtual environment.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM $BASE_IMAGE AS build
RUN python -m venv /opt/sleepbounds
COPY deploy/requirements.txt /src/
RUN /opt/sleepbounds/bin/pip install --no-cache-dir --require-hashes --requirement /src/requirements.txt
COPY LICENSE README.md pyproject.toml /src/
COPY service /src/service
COPY worker /src/worker
COPY migrations /src/migrations
RUN /opt/sleepbounds/bin/pip install --no-cache-dir --no-deps /src

FROM $BASE_IMAGE AS base
# A PDF needs Pango, the report's font, and a second one for the letters that it lacks.
# Debian keeps only the latest patch release, so a pinned one would soon stop building.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends \
    libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-liberation fonts-dejavu-core \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --no-create-home sleepbounds \
    && install -d -o sleepbounds -g sleepbounds -m 700 /data
COPY --from=build /opt/sleepbounds /opt/sleepbounds
# The user has no home, and Fontconfig wants a cache.
ENV PATH=/opt/sleepbounds/bin:$PATH SLEEPBOUNDS_DATA_DIR=/data XDG_CACHE_HOME=/tmp
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["sleepbounds"]

# `backup` and `restore` need pg_dump and pg_restore, of the server's major version.
FROM base AS tools
USER 0
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends postgresql-client-15 \
    && rm -rf /var/lib/apt/lists/*
USER 10001:10001

FROM base AS service
EXPOSE 8000
CMD ["serve", "--host", "0.0.0.0"]
