//go:build integration

package registry

import (
	"testing"

	"agentflow/internal/testkit/registrytest"
)

func TestDistribution(t *testing.T) { roundTrip(t, registrytest.Distribution(t, "")) }

func TestDistributionWithAPassword(t *testing.T) {
	const password = "made-up"
	host := registrytest.Distribution(t, password)
	t.Setenv("DOCKER_CONFIG", registrytest.Login(t, host, password))
	withCosign(t, host, false)
	pinned := push(t, host+"/private", "a", nil)
	pull(t, pinned)
	for _, config := range []string{t.TempDir(), registrytest.Login(t, host, "wrong"), registrytest.Login(t, "registry.example.test", password)} {
		t.Setenv("DOCKER_CONFIG", config)
		pullFails(t, pinned, "registry-unauthorized", "HTTP 401")
		_, err := Push(t.Context(), host+"/private", "notes", "skill", skill("b"), Options{})
		refused(t, err, "registry-unauthorized", "HTTP 401")
	}
}
