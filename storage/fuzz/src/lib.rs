//! What the fuzz targets share.

/// Turns input into records with good checksums, which a fuzzer would never find alone. A piece is
/// a kind, a length and that many bytes; the kind 0 passes its bytes through unframed.
pub fn frame(mut input: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    while let [kind, length, rest @ ..] = input {
        let (payload, rest) = rest.split_at(rest.len().min(usize::from(*length)));
        if *kind != 0 {
            let (length, tags) =
                ((payload.len() as u32).to_le_bytes(), [nacre_storage::FORMAT, *kind]);
            let crc = crc32fast::hash(&[&length, &tags[..], payload].concat());
            out.extend([&length, &crc.to_le_bytes(), &tags[..]].concat());
        }
        out.extend(payload);
        input = rest;
    }
    out
}
