# One image serves Python programs, and Rust programs too, whose executors fetch the driver's binary.
# A Python driver outside the cluster must have this same wheel and the same version of Python.
#   pip wheel --no-deps --wheel-dir dist .
#   docker build --file deploy/kubernetes/Dockerfile --tag firesteel dist
ARG PYTHON=3.11
FROM python:${PYTHON}-slim
RUN --mount=type=bind,target=/wheels pip install --no-cache-dir /wheels/firesteel-*.whl
RUN useradd --uid 185 firesteel
USER 185
