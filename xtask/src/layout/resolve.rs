//! Follows each path that a file mentions, through any re-exports, to the file that defines the item.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::modules::{ModuleId, Modules};

/// For each file, the other files that it uses, and the items that it uses of each.
pub type Imports<'a> = BTreeMap<&'a Path, BTreeMap<&'a Path, BTreeSet<&'a str>>>;

pub fn imports(modules: &Modules) -> Imports<'_> {
    let mut resolver = Resolver { modules, open: Vec::new() };
    let mut imports = Imports::new();
    for (id, module) in modules.0.iter().enumerate() {
        for meaning in module.mentions.iter().flat_map(|path| resolver.path(id, path)) {
            let Meaning::Item(home, name) = meaning else { continue };
            let home = &modules.0[home].file;
            if *home != module.file {
                imports.entry(&module.file).or_default().entry(home).or_default().insert(name);
            }
        }
    }
    imports
}

/// What a name stands for. One name can be both a module and a function.
#[derive(Clone, Copy)]
enum Meaning<'a> {
    Module(ModuleId),
    Item(ModuleId, &'a str),
    /// Something of another crate. Cargo allows no cycle of crates.
    Foreign,
}

struct Resolver<'a> {
    modules: &'a Modules,
    /// The look-ups under way, because imports may lead in a circle.
    open: Vec<(ModuleId, &'a str)>,
}

impl<'a> Resolver<'a> {
    fn path(&mut self, from: ModuleId, path: &'a [String]) -> Vec<Meaning<'a>> {
        let Some((first, rest)) = path.split_first() else { return Vec::new() };
        let mut meanings = self.name(from, first);
        for name in rest {
            let module = meanings.iter().find_map(|meaning| match meaning {
                Meaning::Module(module) => Some(*module),
                _ => None,
            });
            // What follows a type is a variant or an associated item.
            let Some(module) = module else { break };
            meanings = self.name(module, name);
            if meanings.is_empty() {
                // The code compiles, so a macro must have defined it there.
                meanings.push(Meaning::Item(module, name));
            }
        }
        meanings
    }

    fn name(&mut self, id: ModuleId, name: &'a str) -> Vec<Meaning<'a>> {
        let module = &self.modules.0[id];
        match name {
            "crate" => return vec![Meaning::Module(module.root)],
            "self" => return vec![Meaning::Module(id)],
            "super" => return Vec::from_iter(module.parent.map(Meaning::Module)),
            _ => {}
        }
        let mut meanings = Vec::from_iter(module.children.get(name).copied().map(Meaning::Module));
        if module.items.contains(name) {
            meanings.push(Meaning::Item(id, name));
        }
        if self.open.contains(&(id, name)) {
            return meanings;
        }
        self.open.push((id, name));
        for (_, path) in module.uses.iter().filter(|(bound, _)| bound == name) {
            let found = self.path(id, path);
            meanings.extend(if found.is_empty() { vec![Meaning::Foreign] } else { found });
        }
        if meanings.is_empty() {
            for glob in &module.globs {
                for meaning in self.path(id, glob) {
                    if let Meaning::Module(source) = meaning {
                        meanings.extend(self.name(source, name));
                    }
                }
            }
        }
        self.open.pop();
        meanings
    }
}
