package toolchain

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/fsutil"
)

// publicRepositories are the servers whose packages anyone can download.
var publicRepositories = []string{
	mavenCentral, "https://repo1.maven.org/maven2", "https://plugins.gradle.org/m2", "https://dl.google.com/dl/android/maven2",
}

// gradle sets up Gradle. The copy of the packages is what Gradle calls a read-only dependency cache.
func (o Options) gradle(s *Setup, _ []string) (buildTool, error) {
	user := cmp.Or(os.Getenv("GRADLE_USER_HOME"), inHome(".gradle"))
	l, err := o.addWrapper(s, javaWrapper{script: "gradlew", properties: "gradle/wrapper/gradle-wrapper.properties", tool: "gradle", home: user})
	if err != nil {
		return buildTool{}, err
	}
	if o.Downloads {
		s.Hosts = append(s.Hosts, "repo.maven.apache.org", "plugins.gradle.org", "plugins-artifacts.gradle.org")
	}
	// A build may ask for another JDK than the one that runs Gradle.
	var jdks []string
	for _, dir := range slices.Concat(entries(user+"/jdks", "*"), entries(inHome(".sdkman/candidates/java"), "*[0-9]*")) {
		for _, jdk := range o.host().shown(slices.Concat([]string{dir}, entries(dir, "*jdk*"), entries(dir+"/Contents", "Home"))...) {
			if fsutil.Exists(jdk+"/bin/javac") && !strings.ContainsAny(jdk, ",\\\n") {
				jdks, s.Read = append(jdks, jdk), append(s.Read, o.host().jdkParts(jdk)...)
			}
		}
	}
	l.files["gradle.properties"] = "org.gradle.daemon=false\norg.gradle.welcome=never\norg.gradle.java.installations.auto-download=false\n" +
		"org.gradle.java.installations.paths=" + strings.Join(jdks, ",") + "\n"
	l.files["init.d/agentflow.gradle"] = fmt.Sprintf("if (%t) gradle.startParameter.offline = true\n", !o.Downloads)
	return buildTool{
		// The processes that share a home pass its locks on over loopback, which two sandboxes do not share.
		home: func(d Dirs) string { return "gradle/" + d.copyName() },
		env: func(d Dirs, home string) []string {
			if d.Packages == "" || !fsutil.Exists(d.Packages+"/gradle") {
				return []string{"GRADLE_USER_HOME=" + home}
			}
			return []string{"GRADLE_USER_HOME=" + home, "GRADLE_RO_DEP_CACHE=" + d.Packages + "/gradle"}
		},
		layout: func(Dirs) homeLayout { return l },
		downloads: sync.OnceValue(func() []download {
			if shown := o.host().shown(user + "/caches/modules-2"); len(shown) > 0 {
				cache, _, _ := fsutil.Resolve(shown[0]) // shown has resolved it.
				return o.gradleModulesIn(cache)
			}
			return nil
		}),
	}, nil
}

// gradleModulesIn returns the modules in Gradle's cache that came from a public repository, or that a read path shows.
func (o Options) gradleModulesIn(cache string) (all []download) {
	metadata := entries(cache, "metadata-*")
	public := publicModules(metadata)
	add := func(from string, stamp any) {
		rel, _ := fsutil.Rel(cache, from)
		all = append(all, download{claim: fmt.Sprint(rel, stamp), files: []string{from}, copy: func(c copier) error {
			return c.copy(from, "gradle/modules-2/"+rel)
		}})
	}
	modified := func(file string) (stamp int64) {
		if info, err := os.Stat(file); err == nil {
			stamp = info.ModTime().UnixNano()
		}
		return stamp
	}
	for _, group := range entries(cache+"/files-2.1", "*") {
		for _, module := range entries(group, "*") {
			for _, version := range entries(module, "*") {
				rel, _ := fsutil.Rel(cache+"/files-2.1", version)
				asURL := path.Join(strings.ReplaceAll(filepath.Base(group), ".", "/"), filepath.Base(module), filepath.Base(version))
				if !public[asURL] && !fsutil.WithinAny(o.Reads, version) {
					continue
				}
				add(version, modified(version))
				for _, dir := range metadata {
					add(dir+"/descriptors/"+rel, modified(dir+"/descriptors/"+rel))
				}
			}
		}
	}
	if len(all) == 0 {
		return nil
	}
	// These indexes have the names of the cached files. resource-at-url.bin has addresses, which may hold tokens.
	for _, dir := range metadata {
		for _, index := range entries(dir, "module-*.bin") {
			add(index, modified(index))
		}
	}
	return all
}

var publicAddress = sync.OnceValue(func() *regexp.Regexp {
	var servers []string
	for _, address := range publicRepositories {
		servers = append(servers, regexp.QuoteMeta(address))
	}
	// The index marks the end of a short string by changing its last byte.
	return regexp.MustCompile(`(?:` + strings.Join(servers, "|") + `)/([\w.+/-]+)/[\w.+-]+\.(?:po|modul)`)
})

// publicModules returns the paths, such as junit/junit/4.13, of the modules that Gradle has downloaded
// from a public repository. Its index of downloads has each address as plain text.
func publicModules(metadata []string) map[string]bool {
	public := map[string]bool{}
	for _, dir := range metadata {
		for _, found := range publicAddress().FindAllStringSubmatch(readText(os.OpenFile, dir+"/resource-at-url.bin", maxLockBytes), -1) {
			public[found[1]] = true
		}
	}
	return public
}

var gradleInclude = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\binclude[\s(]+((?:["'][\w:.-]+["'][\s,]*)+)`) })

// gradleModules returns the folders of the modules that a settings file includes. A module needs no build file of its own.
func gradleModules(settings string) (dirs []string) {
	for _, found := range gradleInclude().FindAllStringSubmatch(settings, -1) {
		for name := range strings.FieldsFuncSeq(found[1], func(r rune) bool { return strings.ContainsRune("\"', \t\r\n", r) }) {
			if dir := path.Clean(strings.ReplaceAll(strings.TrimPrefix(name, ":"), ":", "/")); filepath.IsLocal(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
