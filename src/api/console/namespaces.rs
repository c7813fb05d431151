//! Namespaces. The one that an action is about is `ns`.

use super::prelude::*;
use crate::model::{Namespace, NamespaceInfo, Paging};

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let page = v.paging()?.cut(v.app.namespaces.list(&v.caller, &v.app.naming));
    let headings = [
        v.t("Name", "名称"),
        v.t("ID, for clients", "ID（供客户端使用）"),
        v.t("Description", "描述"),
        v.t("#Configs", "#配置"),
        v.t("#Services", "#服务"),
        "",
    ];
    let body = html! {
        (table(v, &headings, html! {
            @for it in &page.items {
                @let to = |path| url(path, &[("ns", it.id.as_str())]);
                @let services = v.app.naming.services(&v.caller, &it.id, None, Paging::new(1, 0)).total;
                tr {
                    td { a href=(to("/configs")) { (it.info.name) } }
                    td.mono { (it.id) }
                    td.prose.muted { (it.info.description) }
                    td.number { a href=(to("/configs")) { (count(it.configs)) } }
                    td.number { a href=(to("/services")) { (count(services)) } }
                    td.actions {
                        @if v.is_admin() && !it.id.is_default() {
                            (action(to("/namespace/edit"), v.t("Edit", "编辑")))
                            (dangerous_action(to("/namespace/delete"), v.t("Delete", "删除")))
                        }
                    }
                }
            }
        }))
        (pager(v, page.total)?)
    };
    let create = main_action(url("/namespace/create", &[]), v.t("New namespace", "新建命名空间"));
    Section::Namespaces.front(v, html! { @if v.is_admin() { (create) } }, body)
}

fn fields(v: &Visit, name: &str, description: &str) -> Markup {
    html! {
        (required_input(v.t("Name", "名称"), "name", name))
        (input(v.t("Description", "描述"), "description", description))
    }
}

fn typed(v: &Visit) -> Result<NamespaceInfo> {
    Ok(NamespaceInfo { name: v.text("name")?.into(), description: v.text("description")?.into() })
}

pub async fn create(v: &Visit<'_>) -> Result<Reply> {
    if !v.is_confirmed()? {
        let id = input(v.t("ID (random if left empty)", "ID（留空则随机生成）"), "id", "");
        return Dialog::new(v.t("New namespace", "新建命名空间"), v.t("Create", "创建"))
            .show(v, html! { (fields(v, "", "")) (id) });
    }
    let id = v.text("id")?;
    let id = (!id.is_empty()).then(|| Namespace::new(&id)).transpose()?;
    let id = v.app.namespaces.create(&v.caller, id, typed(v)?).await?;
    Reply::done(say!(v, "Created {id}.", "已创建 {id}。"))
}

pub async fn edit(v: &Visit<'_>) -> Result<Reply> {
    let (id, naming) = (&v.namespace, &v.app.naming);
    if !v.is_confirmed()? {
        let info = v.app.namespaces.get(&v.caller, naming, id)?.info;
        return Dialog::new(&say!(v, "Edit {id}", "编辑 {id}"), v.t("Save", "保存"))
            .show(v, fields(v, &info.name, &info.description));
    }
    v.app.namespaces.update(&v.caller, naming, id.clone(), typed(v)?).await?;
    Reply::done(v.t("Saved.", "已保存。"))
}

pub async fn delete(v: &Visit<'_>) -> Result<Reply> {
    let (id, naming) = (&v.namespace, &v.app.naming);
    if !v.is_confirmed()? {
        let configs = v.app.namespaces.get(&v.caller, naming, id)?.configs;
        let is_in_use = configs > 0 || naming.namespaces().contains(id);
        let text = match is_in_use {
            true => v.t(
                "It still holds configs or services. Delete those first.",
                "其中仍有配置或服务，请先删除它们。",
            ),
            false => v.t(
                "It is empty, so only its name and description go.",
                "该命名空间为空，只会删除其名称和描述。",
            ),
        };
        return Dialog::dangerous(
            &say!(v, "Delete the namespace {id}?", "删除命名空间 {id}？"),
            v.t("Delete", "删除"),
        )
        .only_to_read(is_in_use)
        .show(v, html! { p { (text) } });
    }
    v.app.namespaces.remove(&v.caller, naming, id.clone()).await?;
    Reply::go(url("/namespaces", &[]), say!(v, "Deleted {id}.", "已删除 {id}。"))
}
