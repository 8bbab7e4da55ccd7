package toolchain

import (
	"crypto/md5" //nolint:gosec // The wrappers name their folders with it.
	"fmt"
	"math/big"
	"path"
	"path/filepath"
	"strings"

	"agentflow/internal/base/fsutil"
)

// A javaWrapper is a script in the project, such as gradlew, that downloads one version of its tool.
type javaWrapper struct {
	script, properties, tool string
	// home is the operator's folder that holds wrapper/dists.
	home string
}

// addWrapper shows the version that the wrapper has downloaded, and returns what leads the wrapper to it from
// a new home. Without a wrapper, or if the checks name it, the tool on PATH must run.
func (o Options) addWrapper(s *Setup, w javaWrapper) (homeLayout, error) {
	l := homeLayout{map[string]string{}, map[string]string{}}
	address := strings.ReplaceAll(settings(projectText(o.Workspace, w.properties))["distributionUrl"], `\`, "")
	if address == "" || o.runs(w.tool) {
		s.Programs = append(s.Programs, o.host().installed(w.tool)...)
	}
	if address == "" {
		return l, nil
	}
	archive := path.Base(address)
	name := strings.TrimSuffix(archive, path.Ext(archive))
	for _, dir := range wrapperFolders(name, address) {
		from := filepath.Join(w.home, dir)
		// Only the script form of mvnw unpacks into the folder itself.
		for _, unpacked := range o.host().shown(append(entries(from, "*"), from)...) {
			if !fsutil.Exists(unpacked + "/bin/" + w.tool) {
				continue
			}
			s.Read = append(s.Read, o.host().shown(DistributionParts(unpacked)...)...)
			l.links[dir+strings.TrimPrefix(unpacked, from)] = unpacked
			if unpacked != from {
				l.files[dir+"/"+archive+".ok"], l.files[dir+"/"+archive] = "", ""
			}
			return l, nil
		}
	}
	if o.runs(w.script) {
		return l, unusable(fmt.Sprintf("%s has not downloaded %.100q yet", w.script, name), "run `sh "+w.script+" --version` in the project")
	}
	return l, nil
}

// wrapperFolders returns where in a home the versions of the wrappers unpack the archive at address.
func wrapperFolders(name, address string) (dirs []string) {
	if !safeWord(name) || name[0] == '.' {
		return nil
	}
	digest, hash := md5.Sum([]byte(address)), uint32(0) //nolint:gosec // See the import.
	for _, r := range address {
		hash = hash*31 + uint32(r) //nolint:gosec // It wraps, as Java's String.hashCode does.
	}
	for _, name := range []string{name, strings.TrimSuffix(name, "-bin")} {
		dirs = append(dirs, fmt.Sprintf("wrapper/dists/%s/%x", name, hash), "wrapper/dists/"+name+"/"+new(big.Int).SetBytes(digest[:]).Text(36))
	}
	return dirs
}

// DistributionParts returns what Maven or Gradle needs of the folder that it was unpacked into, or nil
// for any other folder. It leaves out conf/settings.xml, init.d and gradle.properties, which may hold logins.
func DistributionParts(dir string) []string {
	if !fsutil.Exists(dir+"/bin/m2.conf") && len(entries(dir+"/lib", "gradle-launcher-*.jar")) == 0 {
		return nil
	}
	return append([]string{dir + "/bin", dir + "/lib", dir + "/boot", dir + "/conf/logging"}, entries(dir+"/conf", "maven*.properties")...)
}
