package testserver

import (
	"context"
	"errors"
	"net/http"
)

// The login of the S3 server.
const (
	S3Key    = "test-key"
	S3Secret = "test-secret-of-the-bucket"
)

// StartS3 starts MinIO, with its update checks and its console off.
func StartS3() (*Process, error) {
	p, _, err := newProcess()
	if err != nil {
		return nil, err
	}
	p.command = []string{"minio", "server", "--quiet", "--address", p.Address, "--certs-dir", "certs", "data"}
	p.env = []string{"MINIO_ROOT_USER=" + S3Key, "MINIO_ROOT_PASSWORD=" + S3Secret, "MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "CI=true"}
	if err = p.Start(); err == nil {
		err = p.await(func(context.Context) error {
			reply, err := http.Get("http://" + p.Address + "/minio/health/cluster")
			if err != nil {
				return err
			}
			err = reply.Body.Close()
			if reply.StatusCode != http.StatusOK {
				err = errors.New(reply.Status)
			}
			return err
		})
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}
