FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/tareas
WORKDIR /source
COPY requirements/run.txt requirements/
RUN /opt/tareas/bin/pip install --no-cache-dir --no-deps --requirement requirements/run.txt
COPY pyproject.toml README.md ./
COPY scheduler scheduler
COPY beat beat
COPY workers workers
COPY examples examples
RUN /opt/tareas/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
# tini reaps the processes that tasks' commands leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home tareas \
    && install --directory --owner tareas --group tareas --mode 0700 /var/lib/tareas
COPY --from=build /opt/tareas /opt/tareas
ENV PATH=/opt/tareas/bin:$PATH TAREAS_HOME=/var/lib/tareas PYTHONUNBUFFERED=1
USER tareas
WORKDIR /var/lib/tareas
EXPOSE 8765 5555
ENTRYPOINT ["tini", "--"]
CMD ["tareas", "up"]
