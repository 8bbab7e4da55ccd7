version: 1
image_keys:
  - |
    -----BEGIN PUBLIC KEY-----
    MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEOCyXPHSV6VJaXkdSEUmsd3WglmG8
    0DyjD6AN4jt4NHcsSbuMY6SafNFafPcxLAgTrbGQTAgHqmoADR9BFZ+EKg==
    -----END PUBLIC KEY-----
