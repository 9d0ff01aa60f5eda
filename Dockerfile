# The workers, scheduler and web server of docker-compose.yml.
FROM python:3.14-slim-trixie AS build
WORKDIR /source
RUN python -m venv /opt/chandlery
# For the few dependencies that have no wheel on some processors.
RUN apt-get update && apt-get install -y --no-install-recommends build-essential
COPY . .
RUN /opt/chandlery/bin/pip install --no-cache-dir --constraint requirements.txt .

FROM python:3.14-slim-trixie
# pg_dump and pg_restore, for `chandlery backup`; they must be no older than the server,
# so they come from the PostgreSQL project's repository.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-common \
    && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y \
    && apt-get install -y --no-install-recommends postgresql-client-18 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 chandlery \
    && install -d -o chandlery /inbox
COPY --from=build /opt/chandlery /opt/chandlery
ENV PATH=/opt/chandlery/bin:$PATH NUMBA_CACHE_DIR=/home/chandlery/.cache/numba
USER chandlery
WORKDIR /home/chandlery
ENTRYPOINT ["chandlery"]
CMD ["--help"]
