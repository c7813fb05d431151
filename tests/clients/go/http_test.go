package clients

import (
	"net"
	"testing"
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
