"""The SimPy driver: a world of humans, agents, a bus, backends and faults around the production components."""
