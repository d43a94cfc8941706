# CPU:  docker build -f docker/Dockerfile -t dyna-mbrl .
# CUDA: docker build -f docker/Dockerfile -t dyna-mbrl:cuda --build-arg TORCH_BUILD=cu130 .
# Torch's CUDA wheels bring their own libraries, so one base serves both.
FROM python:3.14-slim

# torch.compile needs a C++ compiler when it runs.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*

ARG TORCH_BUILD=cpu
WORKDIR /src
COPY constraints.txt .
RUN pip install --no-cache-dir --constraint constraints.txt torch \
    --index-url https://download.pytorch.org/whl/${TORCH_BUILD}

COPY pyproject.toml README.md LICENSE ./
COPY conf conf
COPY mbrl mbrl
RUN pip install --no-cache-dir --constraint constraints.txt .

# Runs and the compile cache go to the mounted folder, whichever user the container has.
WORKDIR /work
ENV HOME=/work USER=mbrl
ENTRYPOINT ["mbrl"]
CMD ["--help"]
