# A hub behind TLS, on a Linux host:
#   HUB_DOMAIN=hub.example.org docker compose up -d
#   docker compose exec hub sandlot admin token create ada
# HUB_HOME is its folder, and HUB_PORT the port of loopback that the proxy leads to.
services:
  hub:
    build: ..
    image: ${HUB_IMAGE:-sandlot:latest}
    command:
      - serve
      - --listen=${HUB_PORT:-8080}
      - --public-url=https://${HUB_DOMAIN:?name the hub's domain}
      - --behind-proxy
    environment:
      SANDLOT_HOME: ${HUB_HOME:-/var/lib/sandlot}
    # It reaches games at their containers' addresses, and has the engine mount its folders.
    network_mode: host
    volumes:
      - ${HUB_HOME:-/var/lib/sandlot}:${HUB_HOME:-/var/lib/sandlot}
      - /var/run/docker.sock:/var/run/docker.sock
    tmpfs: [/tmp]
    restart: unless-stopped
    stop_grace_period: 45s
  proxy:
    image: ${PROXY_IMAGE:-caddy:2}
    command: [caddy, reverse-proxy, --from, "${HUB_DOMAIN}", --to, "127.0.0.1:${HUB_PORT:-8080}"]
    network_mode: host
    volumes:
      - certificates:/data
    restart: unless-stopped
volumes:
  certificates:
