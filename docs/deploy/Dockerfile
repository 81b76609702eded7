# The tag must match .python-version.
FROM python:3.14-slim
RUN apt-get update && apt-get install -y --no-install-recommends make && rm -rf /var/lib/apt/lists/*
RUN useradd --system --create-home veridial && install -d -o veridial /var/lib/veridial /srv/veridial
WORKDIR /opt/veridial
# uv's cache would otherwise stay in the layer.
ENV UV_NO_CACHE=1

# A change to the code does not rebuild this layer.
COPY Makefile .python-version requirements.txt ./
COPY scripts scripts
RUN make dependencies

COPY . .
RUN make install
ENV PATH=/opt/veridial/.venv/bin:$PATH
USER veridial
ENTRYPOINT ["veridial"]
