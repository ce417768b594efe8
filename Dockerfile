FROM python:3.11.13-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE constraints.txt ./
COPY sql sql
COPY config config
COPY monster monster
RUN python -m venv /opt/monster \
    && /opt/monster/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/monster monster
COPY --from=build /opt/monster /opt/monster
ENV PATH=/opt/monster/bin:$PATH \
    MONSTER_DATA_DIR=/var/lib/monster
USER 10001:10001
WORKDIR /var/lib/monster
VOLUME /var/lib/monster
ENTRYPOINT ["monster"]
CMD ["collect"]
