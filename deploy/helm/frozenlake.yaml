# The agents of examples/frozenlake-td, with their tables in a ConfigMap named lakes.
agents:
  - {name: dry, table: dry.csv, volume: &lakes {configMap: {name: lakes}}}
  - {name: gritted, table: gritted.csv, volume: *lakes}
  - {name: icy, table: icy.csv, volume: *lakes}
  - {name: slushy, table: slushy.csv, volume: *lakes}
