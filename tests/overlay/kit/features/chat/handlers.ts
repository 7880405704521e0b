export const said: string[] = []

export async function speakMessageHandler(text: string): Promise<void> {
  said.push(text)
}
