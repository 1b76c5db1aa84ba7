package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// SecureCluster is a one-node set that demands TLS and a login. Its Client is
// root; its URI has neither the login nor the authority.
type SecureCluster struct {
	*Cluster
	// CA is the private authority's certificate, in PEM.
	CA string
	// ClientPEM is a certificate and key for the subject ClientSubject.
	ClientPEM string
}

// ClientSubject is the X.509 user that ClientPEM logs in as.
const ClientSubject = "CN=reader,O=clients"

// Secure starts a SecureCluster.
func Secure() (*SecureCluster, error) {
	folder, err := os.MkdirTemp("", "tap-mongodb-test-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder) // the server has read it by then
	authority, caPEM, _ := issue(pkix.Name{CommonName: "test authority"}, nil)
	_, serverCertificate, serverKey := issue(pkix.Name{CommonName: "server", Organization: []string{"servers"}}, authority)
	_, clientCertificate, clientKey := issue(pkix.Name{CommonName: "reader", Organization: []string{"clients"}}, authority)
	for name, text := range map[string]string{"ca.pem": caPEM, "server.pem": serverCertificate + serverKey, "keyfile": rand.Text()} {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}

	c := &Cluster{name: "rs"}
	if err == nil {
		err = c.addNode("mongod", "--replSet", c.name, "--oplogSize", "100", "--keyFile", filepath.Join(folder, "keyfile"),
			"--tlsMode", "requireTLS", "--tlsCertificateKeyFile", filepath.Join(folder, "server.pem"),
			"--tlsCAFile", filepath.Join(folder, "ca.pem"), "--tlsAllowConnectionsWithoutCertificates")
	}
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AddCert(authority.Leaf)
	if err == nil {
		err = c.initiate(options.Client().SetTLSConfig(trusting), false)
	}
	// Until the first user exists, localhost may create one.
	root := options.Credential{Username: "root", Password: rand.Text()}
	c.URI = "mongodb://" + c.hosts() + "/?replicaSet=" + c.name
	if err == nil {
		c.Client, err = mongo.Connect(options.Client().ApplyURI(c.URI).SetTLSConfig(trusting))
	}
	if err == nil {
		err = c.Admin(bson.D{{Key: "createUser", Value: root.Username}, {Key: "pwd", Value: root.Password}, {Key: "roles", Value: bson.A{"root"}}})
		c.disconnect()
	}
	if err == nil {
		c.Client, err = mongo.Connect(options.Client().ApplyURI(c.URI).SetTLSConfig(trusting).SetAuth(root))
	}
	c, err = c.orClose(err)
	return &SecureCluster{c, caPEM, clientCertificate + clientKey}, err
}

// issue makes a certificate for 127.0.0.1, or an authority if there is no signer.
func issue(subject pkix.Name, signer *tls.Certificate) (issued *tls.Certificate, certificatePEM, keyPEM string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(time.Now().UnixNano()), Subject: subject,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		BasicConstraintsValid: true, IsCA: signer == nil, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, signer.Leaf, &key.PublicKey, signer.PrivateKey))
	return &tls.Certificate{Leaf: must(x509.ParseCertificate(der)), PrivateKey: key},
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
}

// must is for steps that fail only if this package is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
