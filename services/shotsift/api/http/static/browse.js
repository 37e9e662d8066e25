// The browse view.

export async function browseView() {
  return [];
}
