// Package clients tests the server through the official Go SDK.
package clients

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/naming_client"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
)

const patience = 45 * time.Second

// The SDK sets up global state as it makes a client.
var creation sync.Mutex

func unique(prefix string) string {
	return fmt.Sprintf("%s-%08x", prefix, rand.Uint32())
}

func settings(namespace string) vo.NacosClientParam {
	server := netip.MustParseAddrPort(os.Getenv("NACOS_SERVER"))
	return vo.NacosClientParam{
		ServerConfigs: []constant.ServerConfig{
			*constant.NewServerConfig(server.Addr().String(), uint64(server.Port())),
		},
		ClientConfig: &constant.ClientConfig{
			NamespaceId:          namespace,
			Username:             os.Getenv("NACOS_USERNAME"),
			Password:             os.Getenv("NACOS_PASSWORD"),
			TimeoutMs:            20_000,
			CacheDir:             unique("cache"),
			LogDir:               ".",
			DisableUseSnapShot:   true,
			NotLoadCacheAtStart:  true,
			UpdateCacheWhenEmpty: true,
		},
	}
}

func configClient(t *testing.T, namespace string) config_client.IConfigClient {
	t.Helper()
	creation.Lock()
	defer creation.Unlock()
	client, err := clients.NewConfigClient(settings(namespace))
	noError(t, err)
	t.Cleanup(client.CloseClient)
	return client
}

func namingClient(t *testing.T, namespace string) naming_client.INamingClient {
	t.Helper()
	creation.Lock()
	defer creation.Unlock()
	client, err := clients.NewNamingClient(settings(namespace))
	noError(t, err)
	t.Cleanup(client.CloseClient)
	return client
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// accepted checks the two results of a write: accepted(t)(client.Write(...)).
func accepted(t *testing.T) func(bool, error) {
	return func(done bool, err error) {
		t.Helper()
		if !done || err != nil {
			t.Fatalf("the write was refused: %v", err)
		}
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if !reflect.DeepEqual(want, got) {
		t.Fatalf("want %.300q, got %.300q", fmt.Sprint(want), fmt.Sprint(got))
	}
}

func eventually[T any](t *testing.T, want T, read func() T) {
	t.Helper()
	got := read()
	for deadline := time.Now().Add(patience); !reflect.DeepEqual(want, got) && time.Now().Before(deadline); got = read() {
		time.Sleep(50 * time.Millisecond)
	}
	equal(t, want, got)
}
