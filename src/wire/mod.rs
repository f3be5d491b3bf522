//! What clients read and write: options, envelopes, descriptions and problem documents.
