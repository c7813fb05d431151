package clients

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/clients/naming_client"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
)

// service is one service, as one client sees it.
type service struct {
	t           *testing.T
	client      naming_client.INamingClient
	name, group string
}

func newService(t *testing.T) service {
	return service{t, namingClient(t, ""), unique("orders"), unique("GROUP")}
}

// from gives the same service through a new client.
func (s service) from(namespace string) service {
	return service{s.t, namingClient(s.t, namespace), s.name, s.group}
}

func (s service) instance(port uint64) vo.RegisterInstanceParam {
	return vo.RegisterInstanceParam{
		ServiceName: s.name, GroupName: s.group, Ip: "127.0.0.1", Port: port,
		Weight: 1, Enable: true, Healthy: true, Ephemeral: true,
	}
}

func (s service) register(instance vo.RegisterInstanceParam) {
	s.t.Helper()
	accepted(s.t)(s.client.RegisterInstance(instance))
}

func (s service) registerBatch(instances ...vo.RegisterInstanceParam) {
	s.t.Helper()
	accepted(s.t)(s.client.BatchRegisterInstance(vo.BatchRegisterInstanceParam{
		ServiceName: s.name, GroupName: s.group, Instances: instances,
	}))
}

func (s service) deregister(instance vo.RegisterInstanceParam) {
	s.t.Helper()
	accepted(s.t)(s.client.DeregisterInstance(vo.DeregisterInstanceParam{
		ServiceName: s.name, GroupName: s.group, Ip: instance.Ip, Port: instance.Port,
		Cluster: instance.ClusterName, Ephemeral: instance.Ephemeral,
	}))
}

// instances subscribes on its first call; from then on only pushes change the answer.
func (s service) instances(clusters ...string) []model.Instance {
	s.t.Helper()
	found, err := s.client.SelectAllInstances(vo.SelectAllInstancesParam{
		ServiceName: s.name, GroupName: s.group, Clusters: clusters,
	})
	noError(s.t, err)
	return found
}

func (s service) awaitPorts(want ...uint64) {
	s.t.Helper()
	eventually(s.t, want, func() []uint64 { return ports(s.instances()) })
}

func ports(instances []model.Instance) (ports []uint64) {
	for _, instance := range instances {
		ports = append(ports, instance.Port)
	}
	slices.Sort(ports)
	return ports
}

func TestRegisterAndDeregister(t *testing.T) {
	provider := newService(t)
	consumer := provider.from("")
	equal(t, 0, len(consumer.instances()))
	equal(t, true, consumer.client.ServerHealthy())

	sent := provider.instance(9001)
	sent.ClusterName, sent.Weight = "east", 2.5
	sent.Metadata = map[string]string{"zone": "东 🦀 <a&b>", "methods": strings.Repeat("call,", 1000)}
	provider.register(sent)
	consumer.awaitPorts(9001)
	found := consumer.instances()[0]
	equal(t, "127.0.0.1", found.Ip)
	equal(t, "east", found.ClusterName)
	equal(t, provider.group+"@@"+provider.name, found.ServiceName)
	equal(t, 2.5, found.Weight)
	equal(t, sent.Metadata, found.Metadata)
	equal(t, true, found.Healthy && found.Enable && found.Ephemeral)

	provider.deregister(sent)
	consumer.awaitPorts()
}

func TestSelectionFollowsClusterWeightAndEnabled(t *testing.T) {
	s := newService(t)
	disabled, weightless, east, west := s.instance(9001), s.instance(9002), s.instance(9003), s.instance(9004)
	disabled.Enable, weightless.Weight, east.ClusterName, west.ClusterName = false, 0, "east", "west"
	s.registerBatch(disabled, weightless, east, west)

	s.awaitPorts(9002, 9003, 9004)
	equal(t, []uint64{9002, 9003}, ports(s.instances("DEFAULT", "east")))
	usable, err := s.client.SelectInstances(vo.SelectInstancesParam{
		ServiceName: s.name, GroupName: s.group, HealthyOnly: true,
	})
	noError(t, err)
	equal(t, []uint64{9003, 9004}, ports(usable))
}

func TestDeregisteringOneOfABatchKeepsTheOthers(t *testing.T) {
	provider := newService(t)
	consumer := provider.from("")
	provider.registerBatch(provider.instance(9001), provider.instance(9002), provider.instance(9003))
	consumer.awaitPorts(9001, 9002, 9003)
	provider.deregister(provider.instance(9002))
	consumer.awaitPorts(9001, 9003)
}

func TestSubscriberFollowsEveryChange(t *testing.T) {
	consumer := newService(t)
	var latest atomic.Value
	noError(t, consumer.client.Subscribe(&vo.SubscribeParam{
		ServiceName: consumer.name, GroupName: consumer.group,
		SubscribeCallback: func(instances []model.Instance, _ error) {
			weights := map[uint64]float64{}
			for _, instance := range instances {
				weights[instance.Port] = instance.Weight
			}
			latest.Store(weights)
		},
	}))
	hears := func(weights map[uint64]float64) {
		t.Helper()
		eventually[any](t, weights, latest.Load)
	}

	first, second := consumer.from(""), consumer.from("")
	first.register(first.instance(9001))
	hears(map[uint64]float64{9001: 1})
	// Changes within one millisecond: the SDK drops a list whose time has not risen.
	changing := second.instance(9002)
	for changing.Weight = 1; changing.Weight <= 30; changing.Weight++ {
		second.register(changing)
	}
	hears(map[uint64]float64{9001: 1, 9002: 30})
	first.deregister(first.instance(9001))
	hears(map[uint64]float64{9002: 30})
}

func TestInstancesGoWhenTheirClientCloses(t *testing.T) {
	staying := newService(t)
	leaving := staying.from("")
	staying.register(staying.instance(9001))
	leaving.register(leaving.instance(9002))
	staying.awaitPorts(9001, 9002)
	leaving.client.CloseClient()
	staying.awaitPorts(9001)
}

func TestNamingNamespacesAreSeparate(t *testing.T) {
	unnamed := newService(t)
	own := unnamed.from(unique("team"))
	own.register(own.instance(9001))
	unnamed.register(unnamed.instance(9002))
	own.awaitPorts(9001)
	unnamed.from("public").awaitPorts(9002)
}

func TestServicesAreListedByPage(t *testing.T) {
	s := newService(t)
	var names, listed []string
	for number := 10; number < 33; number++ {
		s.name = fmt.Sprint("service-", number)
		s.register(s.instance(9001))
		names = append(names, s.name)
	}
	for index, size := range []int{10, 10, 3, 0} {
		page, err := s.client.GetAllServicesInfo(vo.GetAllServiceInfoParam{
			GroupName: s.group, PageNo: uint32(index + 1), PageSize: 10,
		})
		noError(t, err)
		equal(t, 23, page.Count)
		equal(t, size, len(page.Doms))
		listed = append(listed, page.Doms...)
	}
	slices.Sort(listed)
	equal(t, names, listed)
}

func TestRefusedRegistrationLeavesTheClientUsable(t *testing.T) {
	s := newService(t)
	// The SDK reports a refusal as false, with no error.
	registered, err := s.client.RegisterInstance(s.instance(70_000))
	noError(t, err)
	equal(t, false, registered)
	s.register(s.instance(9001))
	s.awaitPorts(9001)
}
