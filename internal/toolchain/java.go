package toolchain

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

var gradleFiles = []string{"settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"}

// A buildTool is what Maven or Gradle adds to the Java preset.
type buildTool struct {
	// home is the tool's home inside the sandbox, relative to the cache.
	home func(Dirs) string
	env  func(d Dirs, home string) []string
	// layout returns what the home holds.
	layout    func(Dirs) homeLayout
	downloads func() []download
}

// java sets up Java, with Maven and Gradle if the project has their files. The operator's ~/.m2 and
// ~/.gradle hold logins and other projects' packages, so each tool gets a new home in the cache.
func (o Options) java(context.Context) (Setup, error) {
	h, p := o.host(), o.project()
	s := Setup{Programs: append([]string{"java"}, h.installed("javac")...), SharesPackages: true}
	var env []string
	if jdk := h.shown(os.Getenv("JAVA_HOME")); len(jdk) > 0 && fsutil.Exists(jdk[0]+"/bin/java") {
		env, s.Read = []string{"JAVA_HOME=" + jdk[0]}, h.jdkParts(jdk[0])
	}
	files := p.javaBuildFiles()
	s.Scratch = p.withoutTracked(p.javaOutput(files))
	for _, rel := range s.Scratch {
		if p.has(rel) { // Maven trusts the times of the classes there.
			s.BeforeChecks += fmt.Sprintf("test ! -d %s || find %[1]s -mindepth 1 -delete\n", ui.Word("./"+rel))
		}
	}
	s.Lend = func(string) map[string]string {
		return p.contents(".mvn/wrapper/maven-wrapper.jar", "gradle/wrapper/gradle-wrapper.jar")
	}
	var tools []buildTool
	for _, kind := range []struct {
		files []string
		setup func(*Setup, []string) (buildTool, error)
	}{{[]string{"pom.xml"}, o.maven}, {gradleFiles, o.gradle}} {
		own := slices.DeleteFunc(slices.Clone(files), func(rel string) bool { return !slices.Contains(kind.files, path.Base(rel)) })
		if len(own) == 0 {
			continue
		}
		tool, err := kind.setup(&s, own)
		if err != nil {
			return s, err
		}
		tools = append(tools, tool)
	}
	s.Env = func(d Dirs) []string {
		all := slices.Clip(env)
		for _, tool := range tools {
			all = append(all, tool.env(d, filepath.Join(d.Cache, tool.home(d)))...)
		}
		return all
	}
	s.Prepare = func(d Dirs) error {
		for _, tool := range tools {
			if err := tool.layout(d).create(d.Cache, tool.home(d)); err != nil {
				return fmt.Errorf("cannot prepare %s: %w", filepath.Join(d.Cache, tool.home(d)), err)
			}
		}
		return nil
	}
	if !o.Downloads {
		s.downloads = func([]string) (all []download) {
			for _, tool := range tools {
				all = append(all, tool.downloads()...)
			}
			return all
		}
	}
	return s, nil
}

// jdkParts returns what the JDK in dir needs in order to run. The prefix of a package manager can be a JAVA_HOME too.
func (h host) jdkParts(dir string) (parts []string) {
	for _, name := range []string{"bin", "lib", "conf", "jmods", "jre", "include", "release"} {
		parts = append(parts, dir+"/"+name)
	}
	return h.shown(parts...)
}

// javaBuildFiles returns the build files of all modules. Those beneath src belong to tests' sample projects.
func (p project) javaBuildFiles() []string {
	return slices.DeleteFunc(projectFiles(p.dir), func(rel string) bool {
		name := path.Base(rel)
		return name != "pom.xml" && !slices.Contains(gradleFiles, name) || strings.Contains("/"+rel, "/src/test/") ||
			strings.Contains("/"+rel, "/src/it/") || strings.Contains("/"+rel, "/resources/")
	})
}

// javaOutput returns the folders that Maven and Gradle fill, for each module.
func (p project) javaOutput(buildFiles []string) (out []string) {
	for _, rel := range buildFiles {
		dir, names := path.Dir(rel), []string{"target"}
		if name := path.Base(rel); name != "pom.xml" {
			names = []string{"build"}
			if dir == "." || path.Base(dir) == "buildSrc" || strings.HasPrefix(name, "settings.") {
				names = append(names, ".gradle", ".kotlin")
			}
			for _, module := range gradleModules(projectText(p.dir, rel)) {
				if p.folder(path.Join(dir, module)) {
					names = append(names, module+"/build")
				}
			}
		}
		for _, name := range names {
			if folder := path.Join(dir, name); !p.has(folder) || p.folder(folder) && p.isJavaOutput(folder) {
				out = append(out, folder)
			}
		}
	}
	slices.Sort(out)
	return slices.Compact(out)
}

// isJavaOutput reports whether an existing folder is a build's. Some projects keep scripts in one called build.
func (p project) isJavaOutput(rel string) bool {
	signs := []string{"classes", "test-classes", "maven-status", "maven-archiver", "libs", "tmp", "reports", "kotlin", "generated"}
	list := listing(p.abs(rel))
	return path.Base(rel)[0] == '.' || len(list) == 0 || p.ignored(path.Base(rel)) ||
		slices.ContainsFunc(signs, func(name string) bool { return p.folder(rel + "/" + name) })
}

// javaTest returns the command that runs the tests, through the project's wrapper if it has one.
func (p project) javaTest() string {
	tool, wrapper, args := "gradle", "gradlew", " test"
	if p.has("pom.xml") {
		tool, wrapper, args = "mvn", "mvnw", " -B test"
	}
	switch info, err := os.Stat(p.abs(wrapper)); {
	case err != nil:
		return tool + args
	case info.Mode()&0o100 == 0:
		return "sh " + wrapper + args
	}
	return "./" + wrapper + args
}
