#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    nacre::fuzz::sdk_payload(input);
});
