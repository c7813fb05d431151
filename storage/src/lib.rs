//! The store: a checksummed log in front of sled.
