//! Whether a file or a command is in a watcher's own working tree.

use std::fs;
use std::path::{Path, PathBuf};

use crate::tail::source::resolve;

/// The working tree that holds this folder. Outside a repository, the project's folder if it lies in that.
pub fn tree_of(folder: &Path, project: &Path) -> PathBuf {
    let [folder, project] = [folder, project].map(|path| resolve(path).unwrap_or(path.to_owned()));
    let repository = folder.ancestors().find(|above| above.join(".git").exists());
    let project = Some(&*project).filter(|project| folder.starts_with(project));
    repository.or(project).unwrap_or(&folder).to_owned()
}

/// False for a path in a worktree that is nested in the tree. A submodule belongs to the tree.
pub fn is_in_tree(path: &Path, tree: &Path) -> bool {
    let path = resolve(path).unwrap_or(path.to_owned());
    let mut between = path.ancestors().take_while(|above| *above != tree);
    path.starts_with(tree) && !between.any(is_worktree)
}

pub fn is_in_repository(path: &Path) -> bool {
    path.ancestors().any(|above| above.join(".git").exists())
}

/// Its `.git` is a file that names a folder under its repository's `worktrees`.
fn is_worktree(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.is_file()
        && fs::read_to_string(git).is_ok_and(|text| {
            let named = Path::new(text.trim_end());
            named
                .parent()
                .is_some_and(|above| above.ends_with("worktrees"))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submodule_is_in_the_tree_and_a_nested_worktree_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("app");
        for made in [".git", "web", "vendor", "trees/fix"] {
            fs::create_dir_all(root.join(made)).unwrap();
        }
        fs::write(root.join("vendor/.git"), "gitdir: ../.git/modules/vendor\n").unwrap();
        fs::write(
            root.join("trees/fix/.git"),
            "gitdir: /app/.git/worktrees/fix\n",
        )
        .unwrap();

        let tree = tree_of(&root.join("web"), folder.path());
        let holds = |file| is_in_tree(&root.join(file), &tree);
        assert!(holds("new/a.ts") && holds("vendor/a.ts"));
        assert!(!holds("trees/fix/a.ts") && !is_in_tree(&folder.path().join("notes.md"), &tree));
        let nested = tree_of(&root.join("trees/fix"), &root);
        assert!(is_in_tree(&root.join("trees/fix/a.ts"), &nested));
    }
}
