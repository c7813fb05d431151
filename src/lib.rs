//! Nacre: a service registry and config server for unmodified Nacos clients.
