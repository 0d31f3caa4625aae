# Algorithm 1 with a coordinator and four agents, each on its own frozen lake, over TLS.
#
#   docker compose -f deploy/compose.yaml up --build
#
# Watch it at http://localhost:7680. It ends by itself and leaves deploy/result/report.html.

x-fedsa: &fedsa
  image: ${FEDSA_IMAGE:-fedsa}
  pull_policy: never
  working_dir: /
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-agent: &agent
  <<: *fedsa
  command: [agent, --invite, /invite/invite, --data, /table.csv, --link-timeout, 5s]
  networks: [federation]
  # Docker does not answer for a stopped container. Its name is not looked for outside, nor waited on for long.
  dns: [127.0.0.1]
  dns_opt: ["timeout:1", "attempts:1"]
  depends_on:
    handout:
      condition: service_completed_successfully

services:
  invites:
    <<: *fedsa
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        BUILDER: &builder ${FEDSA_BUILDER:-rust:1.95-slim-bookworm}
    command: [invite, examples/frozenlake-td, --advertise, "coordinator:7600", --credentials, /data/credentials]
    network_mode: none
    volumes:
      - credentials:/data
      - ../examples/frozenlake-td/spec.toml:/examples/frozenlake-td/spec.toml:ro

  # What an administrator would do: hand each agent its invite, and make a result folder that belongs to whoever owns
  # the spec and that the coordinator can write to. It borrows the builder's shell, as fedsa's image has none.
  handout:
    image: *builder
    entrypoint: [sh, -ec]
    command:
      - |
        for name in $$(ls /invites); do
          install -o 65532 -g 65532 -m 0600 "/data/credentials/$$name.invite" "/invites/$$name/invite"
        done
        install -d -o "$$(stat -c %u /examples/frozenlake-td/spec.toml)" -g 65532 -m 0775 /result
    network_mode: none
    read_only: true
    volumes:
      - credentials:/data:ro
      - dry-invite:/invites/dry
      - gritted-invite:/invites/gritted
      - icy-invite:/invites/icy
      - slushy-invite:/invites/slushy
      - ../examples/frozenlake-td/spec.toml:/examples/frozenlake-td/spec.toml:ro
      - ${FEDSA_RESULT:-./result}:/result
    depends_on:
      invites:
        condition: service_completed_successfully

  coordinator:
    <<: *fedsa
    # Far more rounds than the answer needs, to leave time for watching and for killing things.
    command: [coordinator, examples/frozenlake-td, --set, "rounds=${FEDSA_ROUNDS:-300000}"]
    environment:
      FEDSA_LISTEN: 0.0.0.0:7600
      FEDSA_HTTP: 0.0.0.0:7680
      FEDSA_CREDENTIALS: /data/credentials
      FEDSA_OUT: /result
      FEDSA_LINK_TIMEOUT: 5s
    networks: [federation, page]
    ports: ["127.0.0.1:${FEDSA_PAGE_PORT-7680}:7680"]
    volumes:
      - credentials:/data:ro
      - ../examples/frozenlake-td/spec.toml:/examples/frozenlake-td/spec.toml:ro
      - ../examples/frozenlake-td/policy.csv:/examples/frozenlake-td/policy.csv:ro
      - ${FEDSA_RESULT:-./result}:/result
    # Any order would do for a run. But if the job has already ended, only agents that are dialling hear of it.
    depends_on: [dry, gritted, icy, slushy]

  dry:
    <<: *agent
    volumes: ["dry-invite:/invite:ro", "../examples/frozenlake-td/dry.csv:/table.csv:ro"]
  gritted:
    <<: *agent
    volumes: ["gritted-invite:/invite:ro", "../examples/frozenlake-td/gritted.csv:/table.csv:ro"]
  icy:
    <<: *agent
    volumes: ["icy-invite:/invite:ro", "../examples/frozenlake-td/icy.csv:/table.csv:ro"]
  slushy:
    <<: *agent
    volumes: ["slushy-invite:/invite:ro", "../examples/frozenlake-td/slushy.csv:/table.csv:ro"]

networks:
  # The agents have no route out.
  federation:
    internal: true
  page:

volumes:
  credentials:
  dry-invite:
  gritted-invite:
  icy-invite:
  slushy-invite:
