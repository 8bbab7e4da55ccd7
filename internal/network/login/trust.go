package login

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"io"
	"os"
	"slices"

	"agentflow/internal/base/fsutil"
)

const maxBundle = 8 << 20

// Certificates returns, as PEM, the certificates in these files.
func Certificates(files []string) (bundle []byte) {
	for _, file := range slices.Compact(slices.Sorted(slices.Values(files))) {
		bundle = append(bundle, certificatesIn(file)...)
	}
	return bundle
}

// Roots returns the system's authorities, together with those in a PEM bundle.
func Roots(own []byte) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(own)
	return pool
}

// SystemCertificates returns the system's bundle of authorities, as PEM.
func SystemCertificates() []byte {
	for _, file := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if bundle := certificatesIn(file); bundle != nil {
			return bundle
		}
	}
	return nil
}

// certificatesIn returns the certificates in a PEM file, and nothing else, since a private key may be
// in the same file. A file that cannot be read has none.
func certificatesIn(file string) []byte {
	f, _, err := fsutil.OpenRegular(os.OpenFile, file)
	if err != nil {
		return nil
	}
	defer f.Close()
	rest, _ := io.ReadAll(io.LimitReader(f, maxBundle))
	rest = bytes.TrimPrefix(rest, []byte("\ufeff"))
	var bundle []byte
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return bundle
		}
		if block.Type == "CERTIFICATE" {
			bundle = append(bundle, pem.EncodeToMemory(block)...)
		}
	}
}
