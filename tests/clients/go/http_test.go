package clients

import (
	"net"
	"slices"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/vo"
)

// The SDK makes the calls of this file over HTTP, beside its gRPC connection.

func TestPersistentInstanceOutlivesItsClient(t *testing.T) {
	probed, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	defer probed.Close()

	provider := newService(t)
	database := provider.instance(uint64(probed.Addr().(*net.TCPAddr).Port))
	database.Ephemeral = false
	provider.register(database)
	provider.client.CloseClient()

	other := provider.from("")
	other.awaitPorts(database.Port)
	equal(t, false, other.instances()[0].Ephemeral)
	other.deregister(database)
	other.awaitPorts()
}

func TestSearchFindsConfigsByWildcard(t *testing.T) {
	c := newConfig(t, "")
	for _, c.key.DataId = range []string{"db.yaml", "db.json", "web.yaml"} {
		c.publish("in " + c.key.DataId)
	}
	page, err := c.client.SearchConfig(vo.SearchConfigParam{Search: "blur", DataId: "db.*", Group: c.key.Group})
	noError(t, err)
	equal(t, 2, page.TotalCount)
	var contents []string
	for _, item := range page.PageItems {
		contents = append(contents, item.Content)
	}
	slices.Sort(contents)
	equal(t, []string{"in db.json", "in db.yaml"}, contents)
}
