# Makes the host a WireGuard peer. Its private key comes from the variable WIREGUARD_PRIVATE_KEY in the
# environment: name that under the Target's `secrets`.
#
#   install_prefix       Where the files go; default /. Under any other prefix nothing uses root or a service.
#   wireguard_address    The host's address in the tunnel, such as 10.8.0.2/24. Required.
#   wireguard_peers      A list of {public_key, allowed_ips: [...]}, each with an optional endpoint and keepalive.
#   wireguard_interface  Default wg0.
#   wireguard_port       The UDP port to listen on; default 51820.
- name: WireGuard peer
  hosts: all
  gather_facts: false
  become: "{{ system_wide }}"
  vars:
    prefix: "{{ install_prefix | default('/') | regex_replace('/+$', '') }}"
    system_wide: "{{ prefix == '' }}"
    interface: "{{ wireguard_interface | default('wg0') }}"

  tasks:
    # The task that uses these has no_log, and could not say which one is wrong.
    - name: Check the settings
      ansible.builtin.assert:
        that:
          - lookup('env', 'WIREGUARD_PRIVATE_KEY') | trim is match('[A-Za-z0-9+/]{43}=$')
          - wireguard_address is defined
          - wireguard_peers | default([]) | rejectattr('public_key', 'defined') | length == 0
          - wireguard_peers | default([]) | rejectattr('allowed_ips', 'defined') | length == 0
        fail_msg: >-
          Set the secret WIREGUARD_PRIVATE_KEY to a key from `wg genkey`, set wireguard_address,
          and give each peer a public_key and allowed_ips.
        quiet: true

    - name: Install WireGuard
      ansible.builtin.package:
        name: wireguard-tools
      when: system_wide

    - name: Create the folders
      ansible.builtin.file:
        path: "{{ prefix }}/{{ item.path }}"
        state: directory
        mode: "{{ item.mode }}"
      loop:
        - {path: etc, mode: "0755"}
        - {path: etc/wireguard, mode: "0700"}

    - name: Write the configuration
      ansible.builtin.copy:
        dest: "{{ prefix }}/etc/wireguard/{{ interface }}.conf"
        content: |
          [Interface]
          Address = {{ wireguard_address }}
          ListenPort = {{ wireguard_port | default(51820) }}
          PrivateKey = {{ lookup('env', 'WIREGUARD_PRIVATE_KEY') | trim }}
          {% for peer in wireguard_peers | default([]) %}

          [Peer]
          PublicKey = {{ peer.public_key }}
          AllowedIPs = {{ [peer.allowed_ips] | flatten | join(', ') }}
          {% if peer.endpoint is defined %}
          Endpoint = {{ peer.endpoint }}
          {% endif %}
          {% if peer.keepalive is defined %}
          PersistentKeepalive = {{ peer.keepalive }}
          {% endif %}
          {% endfor %}
        mode: "0600"
      no_log: true
      register: configuration

    - name: Run the tunnel
      ansible.builtin.systemd_service:
        name: wg-quick@{{ interface }}
        enabled: true
        state: "{{ 'restarted' if configuration is changed else 'started' }}"
      when: system_wide
