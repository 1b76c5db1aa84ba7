package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
)

// s3Params reads storage.params under the names that s3fs gives them, at the
// top or inside client_kwargs.
func (c *Config) s3Params() (map[string]string, error) {
	known := []string{"key", "secret", "token", "endpoint_url", "region_name"}
	params := map[string]string{}
	var err error
	for _, param := range slices.Concat(c.Storage.Params.Without("client_kwargs"), singer.Members(c.Storage.Params.Get("client_kwargs"))) {
		params[param.Name] = gjson.ParseBytes(param.Value).String()
		if !slices.Contains(known, param.Name) {
			err = fmt.Errorf("storage.params: unknown parameter %q; S3 takes %s", param.Name, strings.Join(known, ", "))
		}
	}
	return params, err
}

// bucket is S3 storage. Files are written in the temporary folder and then uploaded.
type bucket struct {
	client       *minio.Client
	name, prefix string
}

func openBucket(ctx context.Context, config *Config, location string) (*bucket, error) {
	params, _ := config.s3Params() // Check has seen them
	endpoint, err := url.Parse(cmp.Or(params["endpoint_url"], os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" {
		return nil, errors.New("storage.params: endpoint_url is not a URL like https://host:port")
	}
	login := credentials.NewStaticV4(params["key"], params["secret"], params["token"])
	if params["key"] == "" {
		login = credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}, &credentials.IAM{}})
	}
	b := &bucket{}
	if b.name, b.prefix, _ = strings.Cut(location, "/"); b.prefix != "" {
		b.prefix += "/"
	}
	secure := endpoint.Scheme != "http"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	boundSilence(transport, s3Patience)
	b.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: login, Secure: secure, Transport: transport, Region: cmp.Or(params["region_name"], os.Getenv("AWS_REGION")),
	})
	if err != nil {
		return nil, fmt.Errorf("storage.params: %w", err)
	}
	// A user who may only upload is refused this, and can still work.
	if exists, err := b.client.BucketExists(ctx, b.name); err == nil && !exists {
		return nil, fmt.Errorf("storage.root: the bucket %q does not exist", b.name)
	}
	return b, nil
}

func (b *bucket) workDir() string { return os.TempDir() }

func (b *bucket) publish(ctx context.Context, local string) (string, error) {
	key := b.prefix + filepath.Base(local)
	if _, err := b.client.FPutObject(ctx, b.name, key, local, minio.PutObjectOptions{DisableMultipart: true}); err != nil {
		return "", fmt.Errorf("uploading to the bucket %q: %w; check storage.params", b.name, cmp.Or(context.Cause(ctx), err))
	}
	return "s3://" + b.name + "/" + key, os.Remove(local)
}

func (b *bucket) list(ctx context.Context) (map[string]time.Time, error) {
	modified := map[string]time.Time{}
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix}) {
		if object.Err != nil {
			return nil, object.Err
		}
		modified[strings.TrimPrefix(object.Key, b.prefix)] = object.LastModified
	}
	return modified, nil
}

func (b *bucket) remove(ctx context.Context, name string) error {
	return b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
}
