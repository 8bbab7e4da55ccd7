package login

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// An Authority lets the launcher answer for the https registries that have a login. Only one sandbox
// trusts it, and its key is dropped once it has signed their certificate.
type Authority struct {
	// PEM is the authority's certificate.
	PEM []byte
	// Server is the configuration with which to answer a worker.
	Server *tls.Config
}

// Authority returns a new authority, or nil if no login is for an https registry.
func (l List) Authority() (*Authority, error) {
	const lifetime = 90 * 24 * time.Hour
	from := time.Now().Add(-time.Hour)
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "agentflow registry"}, NotBefore: from, NotAfter: from.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	for _, login := range l {
		switch ip := net.ParseIP(login.host); {
		case login.scheme != "https":
		case ip != nil:
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		default:
			leaf.DNSNames = append(leaf.DNSNames, login.host)
		}
	}
	if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 {
		return nil, nil
	}
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "agentflow, for one sandbox"}, NotBefore: from, NotAfter: from.Add(lifetime),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}
	root, rootKey, err := issue(root, root, nil)
	if err != nil {
		return nil, err
	}
	leaf, key, err := issue(leaf, root, rootKey)
	if err != nil {
		return nil, err
	}
	return &Authority{
		PEM:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}),
		Server: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}}, NextProtos: []string{"http/1.1"}},
	}, nil
}

// issue makes a key, and a certificate for it. If signer is nil, the new key signs.
func issue(template, parent *x509.Certificate, signer *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if signer == nil {
		signer = key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return certificate, key, err
}
