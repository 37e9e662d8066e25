// The sources view.

export async function sourcesView() {
  return [];
}
