FROM python:3.12-slim
# A Linux wheel of sandlot's, copied into this folder.
COPY sandlot-*.whl /tmp/
RUN pip install --no-cache-dir /tmp/sandlot-*.whl numpy
WORKDIR /app
COPY player.py weights.npz ./
ENV PYTHONUNBUFFERED=1 OPENBLAS_NUM_THREADS=1
USER 1000
CMD ["python", "player.py"]
