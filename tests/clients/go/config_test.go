package clients

import (
	"crypto/md5"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
)

// config is one key, as one client sees it.
type config struct {
	t      *testing.T
	client config_client.IConfigClient
	key    vo.ConfigParam
}

func newConfig(t *testing.T, namespace string) config {
	return config{t, configClient(t, namespace), vo.ConfigParam{DataId: unique("app"), Group: unique("GROUP")}}
}

// from gives the same key through a new client.
func (c config) from(namespace string) config {
	return config{c.t, configClient(c.t, namespace), c.key}
}

func (c config) swap(content, casMd5 string) (bool, error) {
	param := c.key
	param.Content, param.CasMd5 = content, casMd5
	return c.client.PublishConfig(param)
}

func (c config) publish(content string) {
	c.t.Helper()
	accepted(c.t)(c.swap(content, ""))
}

func (c config) get() string {
	c.t.Helper()
	content, err := c.client.GetConfig(c.key)
	noError(c.t, err)
	return content
}

// listen returns a view of the contents heard so far.
func (c config) listen() func() []string {
	var lock sync.Mutex
	var heard []string
	param := c.key
	param.OnChange = func(_, _, _, content string) {
		lock.Lock()
		defer lock.Unlock()
		heard = append(heard, content)
	}
	noError(c.t, c.client.ListenConfig(param))
	return func() []string {
		lock.Lock()
		defer lock.Unlock()
		return slices.Clone(heard)
	}
}

func TestPublishReplaceAndDelete(t *testing.T) {
	c := newConfig(t, "")
	equal(t, "", c.get())
	c.publish("a=1")
	equal(t, "a=1", c.get())
	c.publish("a=2")
	equal(t, "a=2", c.get())
	accepted(t)(c.client.DeleteConfig(c.key))
	equal(t, "", c.get())
}

func TestContentComesBackByteForByte(t *testing.T) {
	writer := newConfig(t, "")
	reader := writer.from("")
	for _, content := range []string{
		" x=🦀 配置\r\ny=a+b%20&c=\"\\\t<>\r\n\n",
		strings.Repeat("key=0123456789abcdefghijk-🦀\r\n", 100_000),
	} {
		writer.publish(content)
		equal(t, content, reader.get())
	}
}

func TestCompareAndSwapHasOneWinner(t *testing.T) {
	c := newConfig(t, "")
	c.publish("base 🦀")
	base := fmt.Sprintf("%x", md5.Sum([]byte("base 🦀")))
	accepted(t)(c.swap("winner", base))
	if swapped, err := c.swap("loser", base); swapped || err == nil {
		t.Fatalf("a stale swap gave %v, %v", swapped, err)
	}
	equal(t, "winner", c.get())
}

// The SDK takes 5 s to send a new listener, so the tests of listeners run side by side.
func TestListenerHearsCreationChangeAndDeletion(t *testing.T) {
	t.Parallel()
	for _, namespaces := range [][2]string{{"", ""}, {"", "public"}, {"public", ""}, {"staging", "staging"}} {
		t.Run(fmt.Sprintf("%q", namespaces), func(t *testing.T) {
			t.Parallel()
			listener := newConfig(t, namespaces[0])
			publisher := listener.from(namespaces[1])
			heard := listener.listen()
			publisher.publish("v=1")
			eventually(t, []string{"v=1"}, heard)
			publisher.publish("v=🦀\r\n")
			eventually(t, []string{"v=1", "v=🦀\r\n"}, heard)
			accepted(t)(publisher.client.DeleteConfig(publisher.key))
			eventually(t, []string{"v=1", "v=🦀\r\n", ""}, heard)
		})
	}
}

func TestBurstOfPublishesReachesTheLast(t *testing.T) {
	t.Parallel()
	publisher := newConfig(t, "")
	heard := publisher.from("").listen()
	publisher.publish("0")
	eventually(t, []string{"0"}, heard)
	for version := 1; version <= 50; version++ {
		publisher.publish(strconv.Itoa(version))
	}
	// Each callback runs on a goroutine of its own, so their order proves nothing.
	eventually(t, true, func() bool { return slices.Contains(heard(), "50") })
}

func TestConfigNamespacesAreSeparate(t *testing.T) {
	own := newConfig(t, unique("team"))
	unnamed := own.from("")
	own.publish("own")
	equal(t, "", unnamed.get())
	unnamed.publish("default")
	equal(t, "own", own.get())
	equal(t, "default", own.from("public").get())
}

func TestRefusedPublishLeavesTheClientUsable(t *testing.T) {
	c := newConfig(t, "")
	published, err := c.client.PublishConfig(vo.ConfigParam{DataId: "a b/c", Group: c.key.Group, Content: "a=1"})
	if published || err == nil || !strings.Contains(err.Error(), "dataId") {
		t.Fatalf("an illegal dataId gave %v, %v", published, err)
	}
	c.publish("a=1")
	equal(t, "a=1", c.get())
}
