// The git.exe that comes first on a person's PATH in the sandbox. It runs as the agent, and is no boundary.
//
// GIT_DIR and GIT_WORK_TREE lead every git of a run to the checkout's private git directory. This takes them away from
// a git that is meant for another repository, and gives them back to one that is meant for the checkout.
namespace AgentSandbox
{
    using System;
    using System.Diagnostics;
    using System.IO;
    using System.Text.RegularExpressions;

    public static class GitWrapper
    {
        public static int Main(string[] arguments)
        {
            string gitDir = Environment.GetEnvironmentVariable("SANDBOX_GIT_DIR");
            string tree = Environment.GetEnvironmentVariable("SANDBOX_GIT_WORK_TREE");
            if (gitDir != null && tree != null)
            {
                bool isForCheckout = IsUnsetOr("GIT_DIR", gitDir) && IsWithin(StartFolder(arguments), tree);
                if (IsUnsetOr("GIT_DIR", gitDir))
                    Environment.SetEnvironmentVariable("GIT_DIR", isForCheckout ? gitDir : null);
                if (IsUnsetOr("GIT_WORK_TREE", tree))
                    Environment.SetEnvironmentVariable("GIT_WORK_TREE", isForCheckout ? tree : null);
            }
            string git = FindGit();
            if (git == null)
            {
                Console.Error.WriteLine("agent-sandbox: git was not found. Add its folder to files.read and path.");
                return 127;
            }
            // Git gets Ctrl-C too, and decides what to do.
            Console.CancelKeyPress += (sender, press) => press.Cancel = true;
            string line = string.Join(" ", Array.ConvertAll(arguments, Quote));
            using (var process = Process.Start(new ProcessStartInfo(git, line) { UseShellExecute = false }))
            {
                process.WaitForExit();
                return process.ExitCode;
            }
        }

        // Quotes for the C runtime, in which a backslash counts only before a quotation mark.
        public static string Quote(string word)
        {
            return "\"" + Regex.Replace(Regex.Replace(word, @"(\\*)""", @"$1$1\"""), @"(\\+)\z", "$1$1") + "\"";
        }

        static bool IsUnsetOr(string variable, string path)
        {
            string value = Environment.GetEnvironmentVariable(variable);
            return value == null || IsSame(value, path);
        }

        static bool IsSame(string one, string other)
        {
            Func<string, string> normal = path => path.Replace('\\', '/').TrimEnd('/');
            return string.Equals(normal(one), normal(other), StringComparison.OrdinalIgnoreCase);
        }

        // Returns the folder from which git would search for a repository, or null if it would not search.
        static string StartFolder(string[] arguments)
        {
            string folder = Environment.CurrentDirectory;
            for (int index = 0; index < arguments.Length; index++)
            {
                string word = arguments[index];
                if (word.StartsWith("--git-dir") || word == "--bare" || word == "init" || word == "clone")
                    return null;
                if (!word.StartsWith("-"))
                    break;
                bool takesValue = Regex.IsMatch(word, @"\A(-C|-c|--namespace|--work-tree|--config-env)\z");
                if (takesValue && ++index < arguments.Length && word == "-C")
                {
                    try { folder = Path.GetFullPath(Path.Combine(folder, arguments[index])); }
                    catch (SystemException) { return null; }
                }
            }
            return folder;
        }

        // Searches upwards as git does, as far as the nearest .git.
        static bool IsWithin(string folder, string tree)
        {
            for (; folder != null; folder = Path.GetDirectoryName(folder))
            {
                if (IsSame(folder, tree))
                    return true;
                string dotGit = Path.Combine(folder, ".git");
                if (Directory.Exists(dotGit) || File.Exists(dotGit))
                    return false;
            }
            return false;
        }

        static string FindGit()
        {
            string own = Path.GetDirectoryName(typeof(GitWrapper).Assembly.Location);
            foreach (string entry in (Environment.GetEnvironmentVariable("PATH") ?? "").Split(Path.PathSeparator))
            {
                string folder = entry.Trim('"'), git = folder + Path.DirectorySeparatorChar + "git.exe";
                if (folder != "" && !IsSame(folder, own) && File.Exists(git))
                    return git;
            }
            return null;
        }
    }
}
